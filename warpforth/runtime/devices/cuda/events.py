"""Events: reusing them, ordering streams by them, and waiting for them. Their context must be current."""

import ctypes
import math
import time
from collections.abc import Callable, Sequence

from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.driver import call

MOST_IDLE_PAIRS = 64
_PAIRS_IN_A_REFILL = 2
_WITHOUT_TIMING = 2
_SECONDS_OF_SPINNING = 0.002
_LONGEST_SLEEP = 0.01

EventPair = tuple[int, int]  # for the start and the end of a launch


class EventPool:
    """Pairs of events that are free to record. It needs no lock: a list's steps are atomic, and its bound is loose."""

    def __init__(self) -> None:
        self.idle: list[EventPair] = []

    def take(self) -> EventPair:
        while True:
            try:
                return self.idle.pop()
            except IndexError:
                self.refill()

    def refill(self) -> None:
        create, start, end = driver.direct().create_event, ctypes.c_size_t(), ctypes.c_size_t()
        for _ in range(_PAIRS_IN_A_REFILL):
            if result := create(ctypes.byref(start), 0) or create(ctypes.byref(end), 0):
                raise driver.failure("cuEventCreate", result)
            self.idle.append((start.value, end.value))

    def give_back(self, pair: EventPair) -> None:
        if len(self.idle) < MOST_IDLE_PAIRS:
            self.idle.append(pair)
            return
        for event in pair:
            call("cuEventDestroy", event)

    def order(self, earlier: Sequence[int], later: Sequence[int]) -> None:
        """Makes each `later` stream wait for all that is on the `earlier` ones so far."""
        if not (earlier and later):
            return
        calls, pair = driver.direct(), self.take()
        try:
            for first in earlier:  # a wait is for an event as it stands at the call, so one serves every stream
                if result := calls.record_event(pair[0], first):
                    raise driver.failure("cuEventRecord", result)
                for second in later:
                    if result := calls.wait_for_event(second, pair[0], 0):
                        raise driver.failure("cuStreamWaitEvent", result)
        finally:
            self.idle.append(pair)

    def wait_for_stream(self, stream: int, timeout: float | None = None) -> bool:
        """Waits for all that is on a stream so far. False if the time ran out."""
        event, _ = pair = self.take()
        try:
            call("cuEventRecord", event, stream)
            return wait_until(lambda: has_happened(event), timeout)
        finally:
            self.give_back(pair)


def has_happened(event: int) -> bool:
    result = driver.direct().query_event(event)
    if result and result != driver.NOT_READY:
        raise driver.failure("cuEventQuery", result)
    return not result


def after_all_work() -> int:
    """A new event, which happens when all that is now on any stream of the context has ended.

    Recording it ruins every stream capture that is under way.
    """
    event = int(call("cuEventCreate", _WITHOUT_TIMING))
    try:
        call("cuCtxRecordEvent", call("cuCtxGetCurrent"), event)
    except driver.DriverError:
        driver.direct().destroy_event(event)
        raise
    return event


def wait_for_all_work() -> None:
    event = after_all_work()
    try:
        wait_until(lambda: has_happened(event))
    finally:
        driver.direct().destroy_event(event)


def wait_until(is_done: Callable[[], bool], timeout: float | None = None) -> bool:
    """Polls a condition, since a wait inside the driver ignores the clock and Ctrl-C. False if the time ran out."""
    start = time.perf_counter()
    while not is_done():
        waited = time.perf_counter() - start
        if waited > (timeout or math.inf):
            return False
        if waited > _SECONDS_OF_SPINNING:
            time.sleep(min(waited / 20, _LONGEST_SLEEP))
    return True
