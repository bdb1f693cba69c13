"""What both back ends share: writing LLVM IR as text, and running LLVM on it."""
