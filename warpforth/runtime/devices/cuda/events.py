"""Events: reusing them, and waiting for them. All of this needs their context to be current."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from warpforth.runtime.devices.cuda.driver import call, has_happened

_WITHOUT_TIMING = 2
_MOST_IDLE_TIMERS = 64
_SECONDS_OF_SPINNING = 0.002
_LONGEST_SLEEP = 0.01


class Timer(NamedTuple):
    """The events on either side of a kernel."""

    start: Any
    end: Any

    def has_ended(self) -> bool:
        return has_happened(self.end)

    def flush_output(self) -> None:
        """For a kernel that has ended: the driver writes what it printed at a wait, and not at a poll."""
        call("cuEventSynchronize", self.end)

    def seconds(self) -> float:
        return float(call("cuEventElapsedTime", self.start, self.end)) / 1000


class TimerPool:
    """It needs no lock, since a list's own steps are atomic and the bound need not be exact."""

    def __init__(self) -> None:
        self._idle: list[Timer] = []

    def take(self) -> Timer:
        try:
            return self._idle.pop()
        except IndexError:
            return Timer(call("cuEventCreate", 0), call("cuEventCreate", 0))

    def give_back(self, timer: Timer) -> None:
        if len(self._idle) < _MOST_IDLE_TIMERS:
            self._idle.append(timer)
            return
        for event in timer:
            call("cuEventDestroy", event)

    @contextmanager
    def borrowed(self) -> Iterator[Timer]:
        timer = self.take()
        try:
            yield timer
        finally:
            self.give_back(timer)


def after_all_work() -> Any:
    """A new event, which happens when all that is now on any stream of the context has ended."""
    event = call("cuEventCreate", _WITHOUT_TIMING)
    call("cuCtxRecordEvent", call("cuCtxGetCurrent"), event)
    return event


def wait_for_stream(stream: int, timer: Timer, timeout: float | None = None) -> bool:
    """Waits for all that is on it so far. False if the time ran out."""
    call("cuEventRecord", timer.end, stream)
    return wait_until(timer.has_ended, timeout)


def wait_until(is_done: Callable[[], bool], timeout: float | None = None) -> bool:
    """False if the time ran out. It polls, because a wait inside the driver hears neither the clock nor Ctrl-C."""
    start = time.perf_counter()
    while not is_done():
        waited = time.perf_counter() - start
        if waited > (timeout or math.inf):
            return False
        if waited > _SECONDS_OF_SPINNING:
            time.sleep(min(waited / 20, _LONGEST_SLEEP))
    return True
