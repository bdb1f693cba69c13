"""Analyses and rewrites of the graph that decide what the emitter writes. None of them writes LLVM IR."""
