"""The memory of device arrays on the CPU."""

import mmap
from contextlib import suppress

import numpy as np

from warpforth.runtime.views.ndarrays import no_room

ALIGNMENT = 64  # a cache line, and the widest vector
_FEWEST_MAPPED_BYTES = 256 << 10


def allocate(size: int, *, is_sparse: bool, is_zeroed: bool = False) -> tuple[object, int]:
    """Gives new memory's owner and address. Sparse memory, such as a KV cache, costs only the pages written."""
    try:
        if is_sparse and size >= _FEWEST_MAPPED_BYTES:
            room = np.frombuffer(_small_pages(size), np.uint8)
        else:
            room = (np.zeros if is_zeroed else np.empty)(size + ALIGNMENT, np.uint8)
    except (MemoryError, OSError, OverflowError, ValueError):
        raise no_room(size) from None
    start = room.ctypes.data
    return room, start + -start % ALIGNMENT


def _small_pages(size: int) -> mmap.mmap:
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # only some systems have huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return pages
