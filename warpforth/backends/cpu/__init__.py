"""The CPU back end, in which each warp is one LLVM vector with a mask of its active lanes.

`generator` is the way in, and `code` the result. `compiler` runs the stages between them: `analysis` decides how each
value is held, `emit` writes the function that runs a warp, `block_loop` calls that for each warp of each block, or
`scheduler` does if warps wait for one another, and `jit` makes machine code. `thread_pool` and `sanitizer` write the
libraries that all kernels share. `abi` declares all that the generated code shares with the runtime.
"""
