"""The command line. A command imports LLVM or NumPy only once it needs them, so that `check` starts at once."""
