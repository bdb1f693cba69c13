"""The breakpoints that a user has asked for, and what they come to in one kernel."""

import itertools
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from warpforth.debugger.breakpoints import Behaviour, Breakpoint, Trigger
from warpforth.debugger.elements import Element
from warpforth.debugger.placement import Placement, SourcePoints, place_in_word
from warpforth.debugger.point_table import PointTable
from warpforth.debugger.steps import Access
from warpforth.debugger.trace import Trace
from warpforth.debugger.traced_kernel import TracedKernel


@dataclass(frozen=True)
class AtLine:
    source: str  # its name among the kernel's sources
    line: int
    column: int | None = None


@dataclass(frozen=True)
class CodeBreakpoint:
    number: int
    where: AtLine | str  # or the name of a word
    behaviour: Behaviour


@dataclass(frozen=True)
class DataBreakpoint:
    """Stops at the followed thread's accesses to an element."""

    number: int
    element: Element
    on_loads: bool
    on_stores: bool


class _Accesses:
    """The steps at which one thread sets off a data breakpoint, as far as they are known."""

    def __init__(self, wanted: DataBreakpoint) -> None:
        self._wanted = wanted
        self._steps: list[int] = []
        self._rest: Iterator[Access] | None = None
        self._taken, self._is_whole = 0, False

    def up_to(self, trace: Trace, position: int) -> list[int]:
        """All that are before a step, and the next one too."""
        wanted, steps = self._wanted, self._steps
        rest, self._rest = self._rest, None  # one that is cancelled cannot go on
        while not self._is_whole and (not steps or steps[-1] < position):
            if rest is None:
                rest = itertools.islice(trace.accesses(wanted.element, loads=wanted.on_loads), self._taken, None)
            access = next(rest, None)
            self._taken, self._is_whole = self._taken + 1, access is None
            if access and access.step is not None and (wanted.on_stores or access.is_atomic or not access.writes):
                steps.append(access.step)
        self._rest = rest
        return steps


class BreakpointSet:
    """Places breakpoints in a kernel, and keeps what each has learnt while it is still wanted."""

    def __init__(self, kernel: TracedKernel) -> None:
        self.table = PointTable(kernel.points)
        self._kernel = kernel
        self._sources: dict[str, SourcePoints] = {}
        self._placed: dict[CodeBreakpoint, Breakpoint] = {}
        self._accesses: dict[tuple[DataBreakpoint, int], _Accesses] = {}  # with the thread

    def points_in(self, source: str) -> SourcePoints:
        if source not in self._sources:
            self._sources[source] = SourcePoints(self._kernel.sources[source], self._kernel.points)
        return self._sources[source]

    def place(self, where: AtLine | str) -> Placement:
        if isinstance(where, str):
            return place_in_word(self._kernel.points, where)
        return self.points_in(where.source).place(where.line, where.column)

    def placed(self, wanted: Sequence[CodeBreakpoint]) -> list[Breakpoint]:
        self._placed = {each: self._placed.get(each) or self._breakpoint(each) for each in wanted}
        return list(self._placed.values())

    def _breakpoint(self, wanted: CodeBreakpoint) -> Breakpoint:
        trigger = Trigger.of(self.table, self.place(wanted.where))
        return Breakpoint(wanted.number, self._kernel, trigger, wanted.behaviour)

    def nearest_accesses(
        self, wanted: Sequence[DataBreakpoint], trace: Trace, position: int, *, backward: bool
    ) -> Iterator[tuple[DataBreakpoint, int]]:
        """The first step from `position` on that sets off each data breakpoint, or else the last before it."""
        keys = ((each, trace.thread) for each in wanted)
        self._accesses = {key: self._accesses.get(key) or _Accesses(key[0]) for key in keys}
        for (each, _), accesses in self._accesses.items():
            steps = accesses.up_to(trace, position)
            if 0 <= (index := bisect_left(steps, position) - backward) < len(steps):
                yield each, steps[index]
