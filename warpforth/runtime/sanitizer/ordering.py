"""The ordering that the clock alone cannot show: through fences and atomics, and of asynchronous copies."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from warpforth.limits import WARP


class Moment(NamedTuple):
    """A point in one thread's run, with the times that decide what came before it. See `watch.abi`."""

    block: int
    thread: int
    time: int
    round_start: int = 0
    warp_start: int = 0
    last_warp_sync: int = 0

    def follows(self, earlier: "Moment") -> bool:
        """Through barriers, `WARP-SYNC` and the thread's own order."""
        if earlier.block != self.block or earlier.time > self.time:
            return False
        is_synced = earlier.time < self.round_start or self.warp_start <= earlier.time < self.last_warp_sync
        return is_synced or earlier.thread == self.thread


class _Event(NamedTuple):
    moment: Moment
    location: Hashable  # None for a fence
    position: int  # among the atomics on that location


class Fences:
    """An access is published by a later fence and then an atomic. Any later atomic on that location takes it up.

    CUDA's own example of this has no second fence after the atomic that takes it up, so none is asked for.
    """

    def __init__(self) -> None:
        self._in_block = defaultdict[int, list[_Event]](list)
        self._on_location = defaultdict[Hashable, list[Moment]](list)

    def fence(self, moment: Moment) -> None:
        self._in_block[moment.block].append(_Event(moment, None, 0))

    def atomic(self, moment: Moment, location: Hashable) -> None:
        self._in_block[moment.block].append(_Event(moment, location, len(self._on_location[location])))
        self._on_location[location].append(moment)

    def orders(self, access: Moment, now: Moment) -> bool:
        pending = deque([iter([access])])
        searched_from: dict[Hashable, int] = {}
        while pending:
            for known in pending.popleft():
                for _, location, position in self._publications(known):
                    atomics = self._on_location[location]
                    if position + 1 < (end := searched_from.get(location, len(atomics))):
                        if self._is_taken_up(atomics, position, now):
                            return True
                        searched_from[location] = position + 1
                        pending.append(iter(atomics[position + 1 : end]))  # their threads may pass it on
        return False

    @staticmethod
    def _is_taken_up(atomics: list[Moment], position: int, now: Moment) -> bool:
        for later in range(len(atomics) - 1, position, -1):
            if atomics[later].block != now.block:
                break
            if now.follows(atomics[later]):
                return True
        return False

    def _publications(self, access: Moment) -> Iterator[_Event]:
        # Of the fences that follow the access, the first of the block, of each warp's run, and of each thread.
        fences: dict[Hashable, Moment] = {}
        for event in self._in_block.get(access.block, ()):
            moment = event.moment
            groups = ("block", (moment.thread // WARP, moment.warp_start), moment.thread)
            if event.location is None and moment.follows(access):
                fences.update({group: moment for group in groups if group not in fences})
            elif event.location is not None and any(
                group in fences and moment.follows(fences[group]) for group in groups
            ):
                yield event


class Copies:
    """An asynchronous copy may write at any time until its thread has waited for it."""

    def __init__(self) -> None:
        self._block = -1
        self._started = defaultdict[int, list[int]](list)  # by thread: the times of those not yet committed
        self._groups = defaultdict[int, deque[list[int]]](deque)
        self._finished: dict[tuple[int, int], Moment] = {}  # by thread and time
        self._pending: dict[int, int] = {}  # how many from each time, the oldest first

    @property
    def pending_since(self) -> int | None:
        return next(iter(self._pending), None)

    def _enter(self, moment: Moment) -> None:
        if moment.block != self._block:
            self._block = moment.block
            for table in (self._started, self._groups, self._finished, self._pending):
                table.clear()

    def start(self, moment: Moment) -> None:
        self._enter(moment)
        self._started[moment.thread].append(moment.time)
        self._pending[moment.time] = self._pending.get(moment.time, 0) + 1

    def commit(self, moment: Moment) -> None:
        self._enter(moment)
        self._groups[moment.thread].append(self._started.pop(moment.thread, []))

    def wait(self, moment: Moment, spared: int) -> None:
        self._enter(moment)
        groups = self._groups[moment.thread]
        while len(groups) > spared:
            for time in groups.popleft():
                self._finished[moment.thread, time] = moment
                self._pending[time] -= 1
                if not self._pending[time]:
                    del self._pending[time]

    def finished(self, copy: Moment) -> Moment | None:
        return self._finished.get((copy.thread, copy.time))
