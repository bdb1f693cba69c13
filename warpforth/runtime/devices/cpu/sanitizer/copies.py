"""Records asynchronous copies. One may read and write until its thread has waited for it."""

from collections import defaultdict, deque


class Copies:
    """One block's."""

    def __init__(self, block: int) -> None:
        self.block = block
        self._started = defaultdict[int, list[int]](list)  # by thread: the times of those not yet committed
        self._groups = defaultdict[int, deque[list[int]]](deque)
        self._ends: dict[tuple[int, int], int] = {}  # by thread and time
        self._pending: dict[int, int] = {}  # how many from each time, the oldest first

    @property
    def oldest_pending(self) -> int | None:
        """When the oldest copy that nobody has waited for began."""
        return next(iter(self._pending), None)

    def start(self, thread: int, now: int) -> None:
        self._started[thread].append(now)
        self._pending[now] = self._pending.get(now, 0) + 1

    def commit(self, thread: int) -> None:
        self._groups[thread].append(self._started.pop(thread, []))

    def wait(self, thread: int, now: int, pending_groups: int) -> None:
        """Ends a thread's committed copies, except for its latest `pending_groups` groups."""
        groups = self._groups[thread]
        while len(groups) > pending_groups:
            for time in groups.popleft():
                self._ends[thread, time] = now
                self._pending[time] -= 1
                if not self._pending[time]:
                    del self._pending[time]

    def end_of(self, thread: int, start: int) -> int | None:
        """When a copy was waited for, or None if it has not been."""
        return self._ends.get((thread, start))
