"""One module for each command. `--help` imports them all, so none imports LLVM or NumPy at its top."""
