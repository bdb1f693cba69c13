"""The threads of a launch that a debugging session looks at, and where each of them stands."""

import math
from collections import OrderedDict
from collections.abc import Sequence

from warpforth import limits
from warpforth.debugger.deadlines import for_at_most
from warpforth.debugger.problems import Moment
from warpforth.debugger.stepping import same_place
from warpforth.debugger.steps import Step
from warpforth.debugger.trace import Trace
from warpforth.debugger.traced_kernel import TracedKernel

_OPEN_TRACES = 3  # each holds a run, with copies of the arrays that the kernel writes
_KEPT_STEPS = 1024  # so that looking again at a step in an earlier window does not run the kernel
_LISTED_VISITS = 8
_SEARCH_SECONDS, _RUNNING_SECONDS = 2, 0.3


class Threads:
    """One thread is followed. Another stands where that one does if it gets there, or else where it was last seen."""

    def __init__(self, kernel: TracedKernel, thread: int) -> None:
        self.kernel = kernel
        self.block_size = math.prod(kernel.block)
        self.followed = Moment(thread, None)
        self._running: int | None = None  # a thread that the followed one was waiting for, and that stands in its loop
        self._traces = OrderedDict({thread: kernel.trace(thread)})  # the latest used is last
        self._steps = OrderedDict[tuple[int, int], Step]()
        self._settled: dict[int, int | None] = {}  # until the followed thread moves
        self._visited: dict[int, int | None] = {}  # the latest last

    def close(self) -> None:
        for trace in self._traces.values():
            trace.close()
        self.kernel.close()

    def trace(self, thread: int) -> Trace:
        """A thread's trace. It stays open while its thread is followed, and otherwise until others are asked for."""
        if thread not in self._traces:
            sibling = next((each for each in self._traces.values() if thread in each.warp), None)
            self._traces[thread] = sibling.of_thread(thread) if sibling else self.kernel.trace(thread)
        self._traces.move_to_end(thread)
        if len(self._traces) > _OPEN_TRACES:
            self._traces.pop(next(each for each in self._traces if each != self.followed.thread)).close()
        return self._traces[thread]

    def step(self, thread: int, number: int) -> Step:
        """A step that is known to exist."""
        step = self._steps.pop((thread, number), None) or self.trace(thread).step(number)
        assert step
        self._steps[thread, number] = step
        if len(self._steps) > _KEPT_STEPS:
            self._steps.popitem(last=False)
        return step

    def follow(self, moment: Moment, others: Sequence[Moment], running: int | None) -> None:
        """Follows a thread from a step. `others` are where some other threads are to stand."""
        if self._settled.get(moment.thread, -1) != moment.step or running is not None:
            self._settled.clear()
        self._running = running
        self.followed = moment
        for thread, trace in self._traces.items():
            if thread != moment.thread:
                trace.close_view()
        for each in (*others, moment):
            self._visited.pop(each.thread, None)
            self._visited[each.thread] = self._settled[each.thread] = each.step

    def find(self, thread: int) -> Moment:
        """Where a thread stands. The search may not end if the kernel does not."""
        if thread not in self._settled and thread == self._running:
            with for_at_most(_RUNNING_SECONDS):
                self.trace(thread).ending()
            self._settled[thread] = self.furthest(thread).step
        if thread not in self._settled:
            step, followed = None, self.followed
            if followed.step is not None:
                step = same_place(self.trace(followed.thread), followed.step, self.trace(thread))
            if step is None:
                step = self._visited.get(thread)
            self._settled[thread] = 0 if step is None and self.trace(thread).point(0) else step
        return Moment(thread, self._settled[thread])

    def glimpse(self, thread: int) -> Moment:
        """Where a thread stands, or if that takes long to find, how far it has got."""
        with for_at_most(_SEARCH_SECONDS):
            return self.find(thread)
        self._settled[thread] = (moment := self.furthest(thread)).step
        return moment

    def furthest(self, thread: int) -> Moment:
        recorded = self.trace(thread).recorded
        return Moment(thread, recorded - 1 if recorded else None)

    def waits_for(self, moment: Moment, thread: int) -> bool:
        """Whether a thread stands at its furthest step while another has gone on."""
        if moment != self.furthest(moment.thread):
            return False
        lane = None if moment.step is None else self.trace(moment.thread).lanes(moment.step).get(thread)
        return thread != moment.thread and (lane is None or lane.number != self.furthest(thread).step)

    def listed(self) -> list[int]:
        """A useful few: the followed one, those visited, the next thread, warp and block, and the first and last."""
        thread, block = self.followed.thread, self.block_size
        visited = [*([] if self._running is None else [self._running]), *list(self._visited)[::-1][:_LISTED_VISITS]]
        nearby = {0, thread + 1, thread + limits.WARP, thread + block, self.kernel.threads - 1}
        return list(dict.fromkeys([thread, *visited, *sorted(each for each in nearby if each < self.kernel.threads)]))
