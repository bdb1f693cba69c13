"""Many files at once: which paths are one file, what each holds now, and which of them can see a name."""
