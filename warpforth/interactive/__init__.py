"""WarpForth at a prompt: the REPL, and the magic and displays of notebooks."""
