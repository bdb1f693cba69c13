"""Streams, as plain handles."""

from typing import Any

from warpforth.errors import ArgumentError
from warpforth.text import quoted

# The driver, DLPack and the CUDA array interface all know it by this number. The last two forbid 0.
LEGACY_DEFAULT = 1


def handle_of(given: Any) -> int:
    """From a handle, or from the stream of cuda.bindings, cuda.core, PyTorch, CuPy or Numba. Never 0."""
    if type(given).__name__ in ("CUstream", "cudaStream_t"):  # by name, so as not to load the bindings
        handle = int(given)
    elif hasattr(given, "__cuda_stream__"):
        handle = given.__cuda_stream__()[1]
    elif hasattr(type(given), "native_handle") and given.device.type == "cuda":  # a `torch.Stream`
        handle = given.native_handle
    else:
        handle = getattr(given, "cuda_stream", getattr(given, "ptr", given))
    if not isinstance(handle, int) or isinstance(handle, bool) or not 0 <= handle < 2**64:
        raise ArgumentError(f"the stream is a CUDA stream or its handle, not {quoted(repr(given))}")
    return handle or LEGACY_DEFAULT
