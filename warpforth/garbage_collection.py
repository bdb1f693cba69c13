"""Keeps Python's garbage collector out of work that builds a graph, and returns the memory that such work frees."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def paused_collector() -> Iterator[None]:
    """Disables the cyclic garbage collector for the length of a `with` block.

    The collector would scan a growing graph again and again, find nothing, and take a third of a large file's time.
    """
    if was_enabled := gc.isenabled():  # otherwise another thread may be about to enable it, for good
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def return_freed_memory() -> None:
    """Gives the system the free pages of the C heap, which glibc would keep."""
    import ctypes  # which the checker does not need

    with suppress(AttributeError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)
