"""Kernels that are written in WarpForth, each behind a function that checks its arguments and launches it."""

from warpforth.ops.attending import attention
from warpforth.ops.operation import sanitized
from warpforth.ops.products import matmul

__all__ = ["attention", "matmul", "sanitized"]
