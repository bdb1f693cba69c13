"""Other libraries' streams, as plain handles."""

import functools
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.runtime.views.view import UnusableArrayError
from warpforth.text import quoted

# The driver, DLPack and the CUDA array interface all know it by this number. The last two forbid 0.
LEGACY_DEFAULT = 1


def handle_of(given: Any) -> int:
    """The handle, never 0, of a stream of cuda.bindings, cuda.core, PyTorch, CuPy or Numba. It takes a handle too."""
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


def in_interface(interface: Mapping[str, Any]) -> int | None:
    """The stream in a CUDA array interface.

    Numba may give 0, which is forbidden as ambiguous. The legacy stream is ordered with either of its meanings.
    """
    if (stream := interface.get("stream")) is None:
        return None
    if not (isinstance(stream, int) and 0 <= stream < 2**64):
        raise UnusableArrayError(f"its CUDA array interface gives the stream {stream!r}, which is not allowed")
    return stream or LEGACY_DEFAULT


def is_cupy_array(value: object) -> bool:
    """Whether it is one of CuPy's, which like a tensor goes by its library's current stream."""
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def declared_by(array: Any) -> int | None:
    """The stream in an array's CUDA array interface, if it has both."""
    with suppress(Exception):  # if the interface is broken, either DLPack serves or describing the array says so
        return in_interface(array.__cuda_array_interface__)
    return None


@functools.cache
def torch_stream_reader(torch: Any) -> Callable[[int], int]:
    """A function from a GPU's number to the handle of PyTorch's current stream there.

    The public way takes microseconds to make an object. PyTorch's own compiler uses the private one.
    """
    return getattr(torch._C, "_cuda_getCurrentRawStream", lambda number: torch.cuda.current_stream(number).cuda_stream)
