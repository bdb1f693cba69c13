"""The values that an editor shows at the ends of the lines which a call has already run."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from warpforth.debugger.point_table import PointTable, numbers_in
from warpforth.debugger.stepping import start_of_call
from warpforth.debugger.steps import Place, Step, Value
from warpforth.debugger.threads import Threads
from warpforth.diagnostics.source import Source

_ASSIGNMENT = re.compile(r"\{:?\s[^}]*|\+?TO\s+\S+", re.IGNORECASE)


class LineValues(NamedTuple):
    """A thread's state after the latest run of a line."""

    line: int
    stack: Sequence[Value]
    assigned: Mapping[str, Value]  # the locals and values that the line declares or sets

    @property
    def text(self) -> str:
        """Such as `row=3 ( x=0.5 7 )`."""
        parts = [f"{name}={value.text}" for name, value in self.assigned.items()]
        if self.stack or not parts:
            parts += ["(", *(f"{each.name}={each.text}" if each.name else each.text for each in self.stack), ")"]
        return " ".join(parts)


def line_values(table: PointTable, threads: Threads, now: Step, frame: int) -> list[LineValues]:
    """The values of one of a step's calls, for each line but the one that it is running."""
    trace, number, point = threads.trace(now.thread), now.number, now.calls[frame].point
    start = start_of_call(trace, number, point)
    later = numbers_in(table.depths <= point.depth)
    own = (each for each in table.points if each.caller is point.caller and not each.is_end)
    one_of_each_line = {each.place.line: each for each in own if point.is_end or each.place.line != point.place.line}
    found = []
    for line, word in sorted(one_of_each_line.items()):
        words = np.flatnonzero(table.on_line_of(word)).tolist()
        last = trace.find(words, number, backward=True)
        if last is not None and last >= start and (after := trace.find(later, last + 1)) is not None:
            step = threads.step(now.thread, after)
            names = {name for each in words for name in _assigned_at(table.points[each].place, threads.kernel.sources)}
            in_scope = {**step.variables, **step.calls[-1 - point.depth].locals}
            assigned = {name: value for name, value in in_scope.items() if name.casefold() in names}
            found.append(LineValues(line, step.stack, assigned))
    return found


def _assigned_at(place: Place, sources: Mapping[str, Source]) -> list[str]:
    """The words in a step that is a list of locals, or `TO` and a name."""
    source = sources[place.file]
    match = _ASSIGNMENT.match(source.text, source.line_starts[place.line - 1] + place.column - 1)
    return match[0].casefold().split() if match else []
