"""Kernels that are written in WarpForth, each behind a function that checks its arguments and launches it."""

from warpforth.ops.operation import sanitized

__all__ = ["sanitized"]
