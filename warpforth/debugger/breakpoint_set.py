"""The breakpoints that a user has asked for, and what they come to in one kernel."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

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


@dataclass
class _Accesses:
    """The steps at which one thread sets off a data breakpoint, as far as they are known."""

    steps: list[int] = field(default_factory=list)
    rest: Iterator[Access] | None = None
    taken: int = 0
    is_whole: bool = False


class BreakpointSet:
    """Places breakpoints in a kernel, and keeps what each has learnt while it is still wanted."""

    def __init__(self, kernel: TracedKernel) -> None:
        self.table = PointTable(kernel.points)
        self._kernel = kernel
        self._sources: dict[str, SourcePoints] = {}
        self._placed: dict[CodeBreakpoint, Breakpoint] = {}
        self._accesses: dict[tuple[int, int], _Accesses] = {}  # by breakpoint and thread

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

    def nearest_access(self, wanted: DataBreakpoint, trace: Trace, position: int, *, backward: bool) -> int | None:
        """The first step from `position` on that sets off a data breakpoint, or else the last before it."""
        known = self._accesses.setdefault((wanted.number, trace.thread), _Accesses())
        # A search that is cancelled cannot go on, so it is kept only between two accesses.
        rest, known.rest = known.rest, None
        while not known.is_whole and (not known.steps or known.steps[-1] < position):
            if rest is None:
                element = wanted.element
                every = trace.accesses(element.array.name, element.indices, loads=wanted.on_loads, part=element.bytes)
                rest = itertools.islice(every, known.taken, None)
            access = next(rest, None)
            known.taken, known.is_whole = known.taken + 1, access is None
            if access and access.step is not None and (wanted.on_stores or access.is_atomic or not access.writes):
                known.steps.append(access.step)
        known.rest = rest
        if backward:
            return max((step for step in known.steps if step < position), default=None)
        return min((step for step in known.steps if step >= position), default=None)
