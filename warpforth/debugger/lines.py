"""Reads a thread's steps as lines: its state each time that it finishes one.

A line is finished when its word or kernel ends, or goes on to another line. So the lines of a word that it calls finish
first, and a loop that opens and closes within it does not repeat it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from warpforth import cancellation
from warpforth.debugger.point_table import PointTable, numbers_in
from warpforth.debugger.replays import Words
from warpforth.debugger.steps import Point, Value
from warpforth.debugger.trace import Trace

_RETURNS = (";", "EXIT")
_LINES_AT_ONCE = 4096


class Line(NamedTuple):
    file: str
    number: int


class FinishedLine(NamedTuple):
    """A thread's state just after a line."""

    line: Line
    depth: int  # how many calls lead to it
    stack: Sequence[Value]  # the deepest first, with the callers' values
    locals: Mapping[str, Value]  # of the line's own word


def line_of(point: Point) -> Line:
    return Line(point.place.file, point.place.line)


def finished_lines(points: Sequence[Point], trace: Trace, only: Line | None = None) -> Iterator[FinishedLine]:
    """Each line that a thread finishes, in order, or `only` that one. `points` are its kernel's."""
    for boundaries in _Boundaries(points, only).in_trace(trace):
        cancellation.checkpoint()
        steps: dict[_Boundary, list[int]] = defaultdict(list)
        for number, boundary in boundaries:
            steps[boundary].append(number)
        lines = {boundary: _lines_at(trace, boundary, np.array(numbers)) for boundary, numbers in steps.items()}
        for _, boundary in boundaries:
            yield from next(lines[boundary])


@dataclass(frozen=True, eq=False, slots=True)
class _Boundary:
    """The points of two steps in a row, and one of each line that finishes between them, the innermost first."""

    before: Point
    after: Point
    finished: list[Point]


def _lines_at(trace: Trace, boundary: _Boundary, numbers: Words) -> Iterator[tuple[FinishedLine, ...]]:
    """The lines that finish after each of these steps, which all come before one boundary."""
    before, after, columns = boundary.before, boundary.after, []
    for point in boundary.finished:
        # The next step lacks the locals of a word that has returned. Returning leaves the stack as it is.
        has_returned = point.depth > after.depth
        is_before = has_returned and before.place.word.upper() in _RETURNS  # a hook has no `;`
        stacks = trace.stacks(numbers, before) if is_before else trace.stacks(numbers + 1, after)
        own = next(each for each in _with_callers(before if has_returned else after) if each.depth == point.depth)
        named = trace.locals(numbers + (not has_returned), own)
        columns.append(map(FinishedLine, repeat(line_of(point)), repeat(point.depth), stacks, named))
    return zip(*columns, strict=True)


class _Boundaries:
    """Finds the pairs of steps between which a line finishes. Most pairs are ruled out in bulk, by tables of points."""

    def __init__(self, points: Sequence[Point], only: Line | None) -> None:
        self._points, self._only = points, only
        table = PointTable(points)
        self._lines, self._restarts, self._depths = table.lines, table.restarts, table.depths
        self._known: dict[tuple[int, int], _Boundary] = {}  # by the numbers of its points
        self._matters = table.with_callees(table.mask(each for each in points if only in (None, line_of(each))))
        self._wanted = numbers_in(self._matters)

    def in_trace(self, trace: Trace) -> Iterator[list[tuple[int, _Boundary]]]:
        """Each step after which lines finish, with its boundary. They come in batches, each from one window."""
        start = trace.find(self._wanted, 0)
        while start is not None:
            numbers = trace.point_numbers(start)
            if len(numbers) == 1:  # the step after it is in the next window, if there is one
                numbers = np.concatenate([numbers, trace.point_numbers(start + 1)[:1]])
            before, after = numbers[:-1], numbers[1:]
            leaves = (self._lines[before] != self._lines[after]) | self._restarts[after]
            leaves &= self._matters[before] & (self._depths[after] <= self._depths[before])
            found = np.flatnonzero(leaves)
            for first in range(0, len(found), _LINES_AT_ONCE):
                indices = found[first : first + _LINES_AT_ONCE]
                pairs = zip(before[indices].tolist(), after[indices].tolist(), strict=True)
                boundaries = [self._known.get(pair) or self._new_boundary(pair) for pair in pairs]
                yield [each for each in zip((start + indices).tolist(), boundaries, strict=True) if each[1].finished]
            start = trace.find(self._wanted, start + max(len(before), 1))

    def _new_boundary(self, pair: tuple[int, int]) -> _Boundary:
        before, after = self._points[pair[0]], self._points[pair[1]]
        return self._known.setdefault(pair, _Boundary(before, after, self._finished(before, after)))

    def _finished(self, before: Point, after: Point) -> list[Point]:
        running = [each for each in _with_callers(before) if each.depth >= after.depth]
        if self._lines[running[-1].number] == self._lines[after.number] and not self._restarts[after.number]:
            running.pop()
        return [each for each in running if self._only in (None, line_of(each))]


def _with_callers(point: Point | None) -> Iterator[Point]:
    while point:
        yield point
        point = point.caller
