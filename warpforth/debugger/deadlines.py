"""Cancels work at a set time, with no thread to keep that time."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from warpforth import cancellation

Clock = Callable[[], float]


class Deadline(Event):
    """A signal for `cancellation` that also counts as set after some time, or when an outer one is."""

    def __init__(self, seconds: float = math.inf, outer: Event | None = None, clock: Clock = time.monotonic) -> None:
        super().__init__()
        self._time, self._outer, self._clock = clock() + seconds, outer, clock

    def shorten(self, seconds: float) -> None:
        self._time = min(self._time, self._clock() + seconds)

    def is_set(self) -> bool:
        return super().is_set() or self._clock() >= self._time or bool(self._outer and self._outer.is_set())


@contextmanager
def cancelled_by(signal: Event) -> Iterator[None]:
    token = cancellation.signal.set(signal)
    try:
        yield
    finally:
        cancellation.signal.reset(token)


@contextmanager
def for_at_most(seconds: float, clock: Clock = time.monotonic) -> Iterator[None]:
    """Leaves the block quietly when its time is up. Any other cancellation is raised as usual."""
    try:
        with cancelled_by(Deadline(seconds, cancellation.signal.get(), clock)):
            yield
    except cancellation.CancelledError:
        cancellation.checkpoint()
