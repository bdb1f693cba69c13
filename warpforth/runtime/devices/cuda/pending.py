"""Launches that returned before their kernels ended. No thread watches them: later calls notice that they have."""

from __future__ import annotations

import ctypes
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import ExitStack

from warpforth.errors import DeviceError
from warpforth.runtime.devices.cuda import driver, events
from warpforth.runtime.devices.cuda.context import RELAXED_CAPTURE_MODE, Context
from warpforth.runtime.devices.cuda.events import EventPair, EventPool
from warpforth.runtime.devices.cuda.faults import STICKY
from warpforth.runtime.views.view import ArrayView, Lifetime

LAUNCHES_BETWEEN_POLLS = 16


class PendingLaunch:
    """A launch with an event on either side, because its time may be asked for or it must hold some of `views`.

    Making one adds it to `launches`.
    """

    __slots__ = ("_launches", "events", "held", "is_lost", "known_seconds", "names")

    def __init__(
        self,
        launches: PendingLaunches,
        stream: int,
        names: Sequence[str],
        events: EventPair,
        views: Sequence[ArrayView],
    ) -> None:
        self._launches = launches
        self.names = names  # of its kernels
        self.events = events
        self.held: list[object] | None = []  # what must live until it ends
        for view in views:
            if view.lifetime is Lifetime.HELD:
                self.held.append(view.owner)
        self.known_seconds: float | None = None
        self.is_lost = False  # in a reset of its device
        with launches.lock:
            launches.by_stream[stream].append(self)
            launches.launches_until_poll = 0 if views else launches.launches_until_poll - 1

    def wait(self) -> float:
        """Gives the seconds that the kernel took, once it has ended."""
        if self.known_seconds is None or self.is_lost:
            context = self._launches.context
            try:
                with context.current():
                    events.wait_until(self._has_ended)
            except DeviceError:
                if context.fault is None:
                    raise
                raise context.fault.error() from None
        assert self.known_seconds is not None
        return self.known_seconds

    def _has_ended(self) -> bool:
        self._launches.poll(self)
        return self.known_seconds is not None


class PendingLaunches:
    """A device's unfinished launches. Each stream finishes in order, so only its oldest is polled."""

    def __init__(self, context: Context, event_pool: EventPool) -> None:
        self.context = context
        self.by_stream: defaultdict[int, deque[PendingLaunch]] = defaultdict(deque)
        self.lock = threading.Lock()  # of `by_stream`
        self.launches_until_poll = LAUNCHES_BETWEEN_POLLS
        # The kernels' names and the stream of each launch with no events, to name if a fault comes before a wait.
        self.eventless: dict[tuple[Sequence[str], int], None] = {}
        # For each kernel that a timeout or Ctrl-C left running: the event at its end, and what releases its memory.
        self.abandoned: list[tuple[int, ExitStack]] = []
        self._event_pool = event_pool
        context.take_unfinished = self.forget_all

    def poll(self, *first: PendingLaunch) -> None:
        """Notes the times of the launches that have ended, and drops what they held. The context must be current.

        `first` are polled whatever is before them. Warm launches come here, so it calls no other Python function.
        """
        calls, idle, milliseconds = self.context.calls, self._event_pool.idle, ctypes.c_float()
        mode = ctypes.byref(ctypes.c_int(RELAXED_CAPTURE_MODE))
        ended = []  # they are dropped after the lock, since that runs other libraries' destructors
        with self.lock:
            self.launches_until_poll = LAUNCHES_BETWEEN_POLLS
            calls.exchange_capture_mode(mode)
            try:
                for stream, queue in ((None, deque(first)), *self.by_stream.items()):
                    while queue:
                        if (launch := queue[0]).known_seconds is None:
                            result = calls.get_elapsed_time(ctypes.byref(milliseconds), *launch.events)
                            if result == driver.NOT_READY:
                                break
                            if result and (error := driver.failure("cuEventElapsedTime", result)).name in STICKY:
                                raise error
                            launch.known_seconds = 0.0 if result else milliseconds.value / 1000
                            ended.append(launch.held)
                            launch.held = None
                            idle.append(launch.events)
                            if result:  # it must not fail every later launch too
                                raise error
                        queue.popleft()
                    if stream is None:
                        continue
                    if not queue:
                        del self.by_stream[stream]
                    elif queue[0].held or queue[-1].held:
                        self.launches_until_poll = 0
                while len(idle) > events.MOST_IDLE_PAIRS:
                    for event in idle.pop():
                        calls.destroy_event(event)
            finally:
                calls.exchange_capture_mode(mode)

    def wait_for_stream(self, stream: int, timeout: float | None = None) -> bool:
        """Waits for all that is on a stream so far. False if the time ran out."""
        earlier = self.eventless_on(stream)
        has_ended = self._event_pool.wait_for_stream(stream, timeout)
        if has_ended:
            self.note_ended(earlier)
        return has_ended

    def eventless_on(self, stream: int) -> list[tuple[Sequence[str], int]]:
        return [each for each in list(self.eventless) if each[1] == stream]

    def note_ended(self, eventless: Sequence[tuple[Sequence[str], int]]) -> None:
        for each in eventless:
            self.eventless.pop(each, None)
        self.poll()

    def require_none_abandoned(self) -> None:
        """Refuses while an interrupted kernel still runs, and releases the memory of those that have ended."""
        while self.abandoned:
            with self.lock:
                if not self.abandoned:
                    return
                if not events.has_happened(self.abandoned[-1][0]):
                    raise DeviceError(
                        f"an interrupted kernel is still running on {self.context.label}, and CUDA cannot stop it: "
                        "wait for it, or restart the process"
                    )
                _, resources = self.abandoned.pop()
            resources.close()

    def lose_all(self) -> None:
        """For after a reset, which has destroyed the launches' events."""
        for queue in list(self.by_stream.values()):
            for launch in list(queue):
                if launch.known_seconds is None:
                    launch.is_lost, launch.known_seconds = True, 0.0
        self.forget_all()

    def forget_all(self) -> list[str]:
        """For after a fault, when no launch will end. Gives the names of the kernels that were not seen to."""
        with self.lock:
            launches = [launch for queue in self.by_stream.values() for launch in queue]
            self.by_stream.clear()
        for launch in launches:
            launch.held = None
        unfinished = [launch.names for launch in launches if launch.known_seconds is None]
        return [name for names in (*unfinished, *(names for names, _ in list(self.eventless))) for name in names]
