"""Launches that returned before their kernels ended. No thread watches them: later calls notice that they have."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpforth.errors import DeviceError, KernelFault
from warpforth.runtime.devices.cuda.driver import DriverError
from warpforth.runtime.devices.cuda.events import Timer, wait_until
from warpforth.runtime.devices.cuda.faults import STICKY

if TYPE_CHECKING:
    from warpforth.runtime.devices.cuda.device import Device


class Flight:
    def __init__(self, device: Device, names: Sequence[str], timer: Timer, keep_alive: object) -> None:
        self.names = names
        self.known_seconds: float | None = None
        self.keep_alive = keep_alive
        self.is_lost = False  # in a reset of its device
        self._device = device
        self._timer = timer
        self._lock = threading.Lock()

    def has_ended(self, *, flushes: bool = False) -> bool:
        """Needs the context to be current."""
        with self._lock:
            if self.known_seconds is not None:
                return True
            try:
                if not self._timer.has_ended():
                    return False
                if flushes:
                    self._timer.flush_output()
                self._settle(self._timer.seconds())
            except DriverError as error:
                if error.name not in STICKY:  # such as for a launch that was captured: it must not fail all later ones
                    self._settle(0.0)
                raise
            return True

    def _settle(self, seconds: float) -> None:
        self.known_seconds = seconds
        self._device.timers.give_back(self._timer)

    def wait(self) -> float:
        """Returns the seconds that the kernel took."""
        if self.known_seconds is None or self.is_lost:
            try:
                with self._device.current():
                    wait_until(lambda: self.has_ended(flushes=True))
                    self._device.flights.forget_ended()
            except DeviceError:
                if (fault := self._device.fatal_fault) is None:
                    raise
                raise KernelFault(fault.code, fault.message) from None
        assert self.known_seconds is not None
        return self.known_seconds


class Flights:
    """Those of one device. A stream's end in order, so only its oldest need be asked."""

    def __init__(self) -> None:
        self._by_stream: defaultdict[int, deque[Flight]] = defaultdict(deque)
        self._lock = threading.Lock()

    def add(self, stream: int, flight: Flight) -> None:
        with self._lock:
            self._by_stream[stream].append(flight)

    def forget_ended(self) -> None:
        """Needs the context to be current."""
        ended = []
        with self._lock:
            for stream, queue in list(self._by_stream.items()):
                while queue and queue[0].has_ended():
                    ended.append(queue.popleft())
                if not queue:
                    del self._by_stream[stream]
        _let_go(ended)

    def lose_all(self) -> None:
        """For after a reset, which has destroyed their events."""
        for queue in list(self._by_stream.values()):
            for flight in list(queue):
                if flight.known_seconds is None:
                    flight.is_lost, flight.known_seconds = True, 0.0
        self.forget_all()

    def forget_all(self) -> list[str]:
        """For after a fault, when none will end. Returns the names of the kernels that had not."""
        with self._lock:
            flights = [flight for queue in self._by_stream.values() for flight in queue]
            self._by_stream.clear()
        _let_go(flights)
        return [name for flight in flights if flight.known_seconds is None for name in flight.names]


def _let_go(flights: list[Flight]) -> None:
    """This runs other libraries' destructors, so no lock may be held."""
    for flight in flights:
        flight.keep_alive = None
