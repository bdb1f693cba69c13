"""Finds the order that the clock alone cannot show: through fences and atomics, and of asynchronous copies."""

import itertools
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.places import Event


class Moment(NamedTuple):
    """A point in one thread's run, with the times that decide what came before it. See `abi.sanitizer`."""

    block: int
    thread: int
    time: int
    round_start: int = 0
    warp_start: int = 0
    last_warp_sync: int = 0

    def follows(self, earlier: "Moment") -> bool:
        """Whether this is ordered after `earlier` by barriers, by `WARP-SYNC` or by being the same thread's."""
        if earlier.block != self.block or earlier.time > self.time:
            return False
        is_synced = earlier.time < self.round_start or self.warp_start <= earlier.time < self.last_warp_sync
        return is_synced or earlier.thread == self.thread


class _Atomic(NamedTuple):
    position: int  # among all the launch's
    moment: Moment
    location: Hashable  # its element, with the `ATOMIC!` that last replaced that
    releases: bool


class Fences:
    """Records fences and atomics, to find the accesses that they order.

    An access is published by a later `ATOMIC!`, or by a later fence and then an atomic that writes. A later atomic on
    that element acquires it, unless another `ATOMIC!` has replaced the value. So each `ATOMIC!` starts a new location.
    """

    def __init__(self) -> None:
        self._fences = defaultdict[tuple[int, int | None], list[Moment]](list)  # by block, and by block and thread
        self._atomics = defaultdict[int, dict[Hashable, list[_Atomic]]](dict)  # by block, then by element
        self._acquirers: dict[Hashable, list[_Atomic]] = {}
        self._acquired: set[Hashable] = set()  # the elements of those locations
        self._last_stores: dict[Hashable, int] = {}  # the position of each element's latest `ATOMIC!`
        self._reached: dict[Moment, Moment] = {}  # for an access, the latest moment that was found to follow it
        self._positions = itertools.count()

    def fence(self, moment: Moment) -> None:
        for thread in (None, moment.thread):
            self._fences[moment.block, thread].append(moment)

    def atomic(self, moment: Moment, element: Hashable, event: Event) -> None:
        position = next(self._positions)
        if event.releases:
            self._last_stores[element] = position
        atomic = _Atomic(position, moment, (element, self._last_stores.get(element)), event.releases)
        if event.writes:
            self._atomics[moment.block].setdefault(element, []).append(atomic)
        if event.acquires:
            self._acquirers.setdefault(atomic.location, []).append(atomic)
            self._acquired.add(element)

    def orders(self, access: Moment, now: Moment) -> bool:
        """Whether a chain of publications and acquisitions leads from `access` to `now`."""
        # A lock's first holder is compared with every later one, so the search goes on from where the last one ended.
        reached = self._reached.get(access)
        is_ordered = self._leads_to([reached, access] if reached else [access], now)
        if is_ordered:
            self._reached[access] = now
        return is_ordered

    def _leads_to(self, starts: list[Moment], now: Moment) -> bool:
        pending: deque[Iterable[Moment]] = deque([starts])
        searched_from: dict[Hashable, int] = {}
        earliest: dict[tuple[int, int], int] = {}  # by block and thread. What follows a later time follows this too.
        while pending:
            for known in pending.popleft():
                if earliest.get(thread := (known.block, known.thread), abi.NEVER) <= known.time:
                    continue
                earliest[thread] = known.time
                for location, position in self._publications(known):
                    acquirers = self._acquirers[location]
                    start = bisect_right(acquirers, position, key=lambda each: each.position)
                    if start < (end := searched_from.get(location, len(acquirers))):
                        latest = (acquirers[n].moment for n in reversed(range(start, len(acquirers))))
                        if any(map(now.follows, itertools.takewhile(lambda each: each.block == now.block, latest))):
                            return True
                        searched_from[location] = start
                        pending.append(each.moment for each in acquirers[start:end])  # they may pass it on
        return False

    def _publications(self, access: Moment) -> Iterator[tuple[Hashable, int]]:
        """For each location that some atomic acquires from, the position of the first there that publishes `access`."""
        own, published = self._atomics[access.block], set[Hashable]()
        for element in sorted(own.keys() & self._acquired, key=lambda each: own[each][0].position):
            atomics = own[element]
            for n in range(bisect_left(atomics, access.time, key=lambda each: each.moment.time), len(atomics)):
                position, moment, location, releases = atomics[n]
                is_new = location not in published and location in self._acquirers
                if is_new and moment.follows(access) and (releases or self._is_fenced(access, moment)):
                    published.add(location)
                    yield location, position
                    if location == atomics[-1].location:
                        break

    def _is_fenced(self, access: Moment, atomic: Moment) -> bool:
        """Whether a fence lies between an access and an atomic."""
        # One of the two threads has nearly always made the fence itself.
        fences = (self._fences[access.block, thread] for thread in (access.thread, atomic.thread, None))
        return any(fence.follows(access) and atomic.follows(fence) for fence in itertools.chain.from_iterable(fences))


class Copies:
    """Records the running block's asynchronous copies. One may read and write until its thread has waited for it."""

    def __init__(self) -> None:
        self._block = -1
        self._started = defaultdict[int, list[int]](list)  # by thread: the times of those not yet committed
        self._groups = defaultdict[int, deque[list[int]]](deque)
        self._finished: dict[tuple[int, int], Moment] = {}  # by thread and time
        self._pending: dict[int, int] = {}  # how many from each time, the oldest first

    @property
    def oldest_pending(self) -> int | None:
        """When the oldest copy that nobody has waited for began."""
        return next(iter(self._pending), None)

    def _enter(self, moment: Moment) -> None:
        """Forgets the last block's copies when a new block has begun."""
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

    def wait(self, moment: Moment, pending_groups: int) -> None:
        """Ends a thread's committed copies, except for its latest `pending_groups` groups."""
        self._enter(moment)
        groups = self._groups[moment.thread]
        while len(groups) > pending_groups:
            for time in groups.popleft():
                self._finished[moment.thread, time] = moment
                self._pending[time] -= 1
                if not self._pending[time]:
                    del self._pending[time]

    def end_of(self, copy: Moment) -> Moment | None:
        """When a copy was waited for, or None if it has not been. One from an earlier block ended as it began."""
        return self._finished.get((copy.thread, copy.time)) if copy.block == self._block else copy
