"""Shows what a process asks of the stand-in driver, and holds back its streams."""

import contextlib
import ctypes
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import SupportsInt

from tests.standin import library

_RESOURCES = ("allocations", "bytes", "modules", "streams", "events", "graphs", "executable_graphs")
_ACTIVITIES = (
    "launches",
    "graph_launches",
    "module_loads",
    "allocations",
    "frees",
    "host_allocations",
    "host_frees",
    "copies_to_device",
    "copies_to_host",
    "copies_on_device",
    "fills",
    "stream_waits",
    "synchronisations",
)


def live_resources() -> dict[str, int]:
    """Counts what this process has created through the stand-in and not yet destroyed."""
    counts = (ctypes.c_uint64 * len(_RESOURCES))()
    library.load().standin_live_resources(counts)
    return dict(zip(_RESOURCES, counts, strict=True))


def activity() -> AbstractContextManager[Counter[str]]:
    """Counts the work that the process gives the driver during the block. The counter is filled when the block ends."""
    return _growth_of(_activity_so_far)


def driver_calls() -> AbstractContextManager[Counter[str]]:
    """Counts the block's calls of each function from `cuGetProcAddress`, by its name without a version suffix."""
    return _growth_of(_calls_so_far)


def launches_on(stream: SupportsInt, device: int = 0) -> int:
    """Counts the kernels launched on a stream so far. `device` matters only for the handles 0, 1 and 2."""
    count = ctypes.c_uint64()
    library.call("standin_launches_on", ctypes.c_void_p(int(stream)), device, ctypes.byref(count))
    return count.value


@contextlib.contextmanager
def held(stream: SupportsInt, device: int = 0) -> Iterator[None]:
    """Holds back the stream's new work, and all that is ordered after it, until the block ends or the host waits.

    All other work finishes first, so work that is not ordered after the stream is sure to see stale data.
    """
    library.call("standin_hold", ctypes.c_void_p(int(stream)), device)
    try:
        yield
    finally:
        library.call("standin_release_holds")


@contextlib.contextmanager
def _growth_of(totals: Callable[[], Counter[str]]) -> Iterator[Counter[str]]:
    counts: Counter[str] = Counter()
    before = totals()
    yield counts
    counts.update(totals() - before)


def _activity_so_far() -> Counter[str]:
    counts: Counter[str] = Counter()
    count = ctypes.c_uint64()
    for name in _ACTIVITIES:
        library.load().standin_activity(name.encode(), ctypes.byref(count))
        counts[name] = count.value
    return counts


def _calls_so_far() -> Counter[str]:
    entry_point = library.load().standin_calls
    entry_point.restype = ctypes.c_char_p
    counts: Counter[str] = Counter()
    count = ctypes.c_uint64()
    index = 0
    while name := entry_point(ctypes.c_size_t(index), ctypes.byref(count)):
        counts[name.decode()] += count.value
        index += 1
    return counts
