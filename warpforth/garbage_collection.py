"""Keeps Python's garbage collector out of work that builds a graph."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
