"""Memory and modules that Python has dropped, but that a kernel on any stream may still be using.

Only an event over the whole context tells when they are unused, and recording one ruins every stream capture, even
another thread's that we cannot see. So they are left until enough have gathered, or until memory runs out.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from warpforth.runtime.devices.cuda import captures, events
from warpforth.runtime.devices.cuda.driver import DriverError, call
from warpforth.runtime.views.streams import LEGACY_DEFAULT

_MOST_WAITING, _MOST_WAITING_ON_A_BUSY_GPU = 64, 512
_SECONDS_TO_WAIT_FOR_IDLE = 0.002

_Item = TypeVar("_Item")


class Release(NamedTuple):
    run: Callable[[], object]
    size: int = 0  # in bytes
    follows_legacy_stream: bool = False  # so it can be queued at once, behind an event


class DeferredReleases:
    """One GPU's dropped memory and modules, which are waiting to be freed.

    It takes no lock, since the garbage collector calls it. `collect` needs the context to be current.
    """

    def __init__(self, ordinal: int, most_bytes: int) -> None:
        self._ordinal = ordinal
        self._most_bytes = most_bytes
        self._dropped: deque[Release] = deque()
        self._behind_events: deque[tuple[int, list[Release]]] = deque()  # each is unused after its event

    def add(self, release: Release) -> None:
        self._dropped.append(release)

    def waiting(self) -> list[Release]:
        return [*self._dropped, *(each for _, releases in list(self._behind_events) for each in releases)]

    def is_over_limit(self, most_waiting: int = _MOST_WAITING) -> bool:
        if not (self._dropped or self._behind_events):
            return False
        waiting = self.waiting()
        return len(waiting) > most_waiting or sum(each.size for each in waiting) > self._most_bytes

    def collect(self, *, may_wait: bool = False) -> None:
        """Releases what no kernel can still be using. It does nothing in a capture that it can see.

        The driver may wait for the whole GPU to unload a module or to free memory outside a pool. So those are left
        until the GPU is found idle, unless there are far too many, or the caller `may_wait`.
        """
        if not (self._dropped or self._behind_events) or captures.is_any_seen(self._ordinal):
            return
        is_idle = self._put_behind_an_event(_take_all(self._dropped))
        if is_idle or may_wait or self.is_over_limit(_MOST_WAITING_ON_A_BUSY_GPU):
            for event, releases in _take_all(self._behind_events):
                if events.has_happened(event):
                    call("cuEventDestroy", event)
                    for release in releases:
                        release.run()
                else:
                    self._behind_events.append((event, releases))

    def _put_behind_an_event(self, dropped: list[Release]) -> bool:
        """Queues or keeps these releases. Gives whether the GPU was then found idle."""
        if not dropped:
            return False
        try:
            event = events.after_all_work()
        except DriverError as error:
            self._dropped.extend(dropped)
            if error.name == "STREAM_CAPTURE_UNSUPPORTED":  # the call that has come this way is not at fault
                return False
            raise
        for release in dropped:
            if release.follows_legacy_stream:
                call("cuStreamWaitEvent", LEGACY_DEFAULT, event, 0)
                release.run()
        if others := [release for release in dropped if not release.follows_legacy_stream]:
            is_idle = events.wait_until(lambda: events.has_happened(event), _SECONDS_TO_WAIT_FOR_IDLE)
            self._behind_events.append((event, others))
            return is_idle
        call("cuEventDestroy", event)
        return False


def _take_all(queue: deque[_Item]) -> list[_Item]:
    """Empties a queue that other threads may be using."""
    taken = []
    with suppress(IndexError):
        while True:
            taken.append(queue.popleft())
    return taken
