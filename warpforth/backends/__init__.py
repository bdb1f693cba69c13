"""A kernel's graph to machine code, through LLVM. Nothing here touches a driver or runs a kernel."""
