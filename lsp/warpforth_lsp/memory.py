"""Keeps the garbage collector's long pauses out of the user's way.

A full collection stops every thread, for a third of a second with 10,000 lines open. So the server leaves Python only
the quick ones, and makes a full one itself once memory has grown and the user pauses.
"""

import asyncio
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.garbage_collection import paused_collector

_NEVER = 2**30
_MANY_OBJECTS = 20_000
_PAUSE_SECONDS = 1.0
# How far memory may grow between full collections: if the user pauses, and if not.
_GROWTH, _MOST_GROWTH = 1.1, 3
_FEW_BLOCKS = 400_000  # so few that a collection is not noticed, and need not wait for a pause


@contextmanager
def building_lasting_objects() -> Iterator[None]:
    """Pauses the collector. If many objects are made meanwhile, they join the oldest without being scanned."""
    with paused_collector():
        yield
        if gc.get_count()[0] > _MANY_OBJECTS:
            gc.freeze()
            gc.unfreeze()


class Collector:
    """Makes the full collections, from the moment that it is created."""

    def __init__(self) -> None:
        gc.set_threshold(*gc.get_threshold()[:2], _NEVER)
        self._blocks = sys.getallocatedblocks()  # after the last collection
        self._timer: asyncio.TimerHandle | None = None

    def note_activity(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._collect_if_grown(_GROWTH if sys.getallocatedblocks() < _FEW_BLOCKS else _MOST_GROWTH)
        self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._collect_if_grown, _GROWTH)

    def _collect_if_grown(self, growth: float) -> None:
        if sys.getallocatedblocks() > self._blocks * growth:
            gc.collect()
            self._blocks = sys.getallocatedblocks()
