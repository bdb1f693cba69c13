"""Writes the LLVM function that runs one warp. `warp_function` is the place to start reading."""
