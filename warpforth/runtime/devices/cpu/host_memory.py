"""The memory of device arrays on the CPU."""

import ctypes
import mmap
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from warpforth.errors import DeviceError

ALIGNMENT = 64  # a cache line, and the widest vector
_FEWEST_MAPPED_BYTES = 256 << 10


def allocate(size: int, *, is_sparse: bool) -> tuple[object, int]:
    """Its owner and its address. Sparse memory, such as a cache's, costs only the small pages that are written."""
    try:
        if is_sparse and size >= _FEWEST_MAPPED_BYTES:
            room = np.frombuffer(_small_pages(size), np.uint8)
        else:
            room = np.empty(size + ALIGNMENT, np.uint8)
    except (MemoryError, OSError, OverflowError, ValueError):
        raise no_room(size) from None
    start = room.ctypes.data
    return room, start + -start % ALIGNMENT


def no_room(size: int) -> DeviceError:
    return DeviceError(f"the host has no room for an array of {size:,} bytes")


def bytes_at(address: int, size: int) -> NDArray[np.uint8]:
    """It does not keep the memory alive."""
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


def _small_pages(size: int) -> mmap.mmap:
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # only some systems have huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return pages
