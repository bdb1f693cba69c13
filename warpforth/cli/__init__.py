"""The commands. Each imports LLVM or NumPy only once it needs them, so that `check` starts at once."""
