"""Memory and modules that Python has dropped, but that a kernel on any stream may still be using.

Only an event over the whole context tells when they are unused, and recording one ruins any stream capture. The
garbage collector may run in the middle of a capture that we cannot see, so a few are left for a later call.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from warpforth.runtime.devices.cuda import captures, events
from warpforth.runtime.devices.cuda.driver import call
from warpforth.runtime.views.streams import LEGACY_DEFAULT

_MOST_WAITING = 64
_SECONDS_TO_WAIT_FOR_IDLE = 0.002

_Item = TypeVar("_Item")


class Release(NamedTuple):
    run: Callable[[], object]
    size: int = 0  # in bytes
    follows_legacy_stream: bool = False  # so it can be queued at once, behind an event


class DeferredReleases:
    """It takes no lock, since the garbage collector calls it. All but `add` need the context to be current."""

    def __init__(self, ordinal: int, most_bytes: int) -> None:
        self._ordinal = ordinal
        self._most_bytes = most_bytes
        self._dropped: deque[Release] = deque()
        self._behind_events: deque[tuple[int, list[Release]]] = deque()  # each is unused after its event

    def add(self, release: Release) -> None:
        self._dropped.append(release)

    def waiting(self) -> list[Release]:
        return [*self._dropped, *(each for _, releases in list(self._behind_events) for each in releases)]

    def is_over_limit(self) -> bool:
        if not (self._dropped or self._behind_events):
            return False
        waiting = self.waiting()
        return len(waiting) > _MOST_WAITING or sum(each.size for each in waiting) > self._most_bytes

    def collect(self) -> None:
        """Releases what it can without waiting for a kernel, which may never end. In a capture it does nothing."""
        if not (self._dropped or self._behind_events) or captures.is_any_seen(self._ordinal):
            return
        is_urgent, dropped, earlier = self.is_over_limit(), _take_all(self._dropped), _take_all(self._behind_events)
        latest = events.after_all_work()
        for release in dropped:
            if release.follows_legacy_stream:
                call("cuStreamWaitEvent", LEGACY_DEFAULT, latest, 0)
                release.run()
        batches = [*earlier, (latest, [release for release in dropped if not release.follows_legacy_stream])]
        # The driver may wait for the whole GPU in each of the others, so they are best left until it is idle.
        is_idle = any(releases for _, releases in batches) and events.wait_until(
            lambda: events.has_happened(latest), _SECONDS_TO_WAIT_FOR_IDLE
        )
        for event, releases in batches:
            if not releases or is_idle or (is_urgent and events.has_happened(event)):
                call("cuEventDestroy", event)
                for release in releases:
                    release.run()
            else:
                self._behind_events.append((event, releases))


def _take_all(queue: deque[_Item]) -> list[_Item]:
    """Empties a queue that other threads may be using."""
    taken = []
    with suppress(IndexError):
        while True:
            taken.append(queue.popleft())
    return taken
