"""Reads a thread's steps as lines: its state each time that it finishes one.

A line is finished when its word or kernel ends, or goes on to another line. So the lines of a word that it calls finish
first, and a loop that opens and closes within it does not repeat it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from warpforth import cancellation
from warpforth.debugger.point_table import PointTable, numbers_in
from warpforth.debugger.steps import Point, Value
from warpforth.debugger.trace import Trace

_RETURNS = (";", "EXIT")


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
    for number, before, after, finished in _Boundaries(points, only).in_trace(trace):
        cancellation.checkpoint()
        for point in finished:
            # The next step lacks the locals of a word that has returned. Returning leaves the stack as it is.
            has_returned = point.depth > after.depth
            step = named = trace.step(number + (not has_returned))
            if has_returned and before.place.word.upper() not in _RETURNS:  # a hook has no `;`
                step = trace.step(number + 1)
            assert step and named
            yield FinishedLine(line_of(point), point.depth, step.stack, named.calls[-1 - point.depth].locals)


class _Boundaries:
    """Finds the pairs of steps between which a line finishes. Most pairs are ruled out in bulk, by tables of points."""

    def __init__(self, points: Sequence[Point], only: Line | None) -> None:
        self._points, self._only = points, only
        table = PointTable(points)
        self._lines, self._restarts, self._depths = table.lines, table.restarts, table.depths
        self._known: dict[tuple[Point, Point], list[Point]] = {}  # the results of `_finished`
        self._matters = table.with_callees(table.mask(each for each in points if only in (None, line_of(each))))
        self._wanted = numbers_in(self._matters)

    def in_trace(self, trace: Trace) -> Iterator[tuple[int, Point, Point, list[Point]]]:
        """Each step after which lines finish, its point, the next step's, and one of each line, the innermost first."""
        start = trace.find(self._wanted, 0)
        while start is not None:
            numbers = trace.point_numbers(start)
            if len(numbers) == 1:  # the step after it is in the next window, if there is one
                numbers = np.concatenate([numbers, trace.point_numbers(start + 1)[:1]])
            before, after = numbers[:-1], numbers[1:]
            leaves = (self._lines[before] != self._lines[after]) | self._restarts[after]
            leaves &= self._matters[before] & (self._depths[after] <= self._depths[before])
            for index in np.flatnonzero(leaves).tolist():
                pair = self._points[before.item(index)], self._points[after.item(index)]
                if (finished := self._known.get(pair)) is None:
                    finished = self._known[pair] = self._finished(*pair)
                if finished:
                    yield start + index, *pair, finished
            start = trace.find(self._wanted, start + max(len(before), 1))

    def _finished(self, before: Point, after: Point) -> list[Point]:
        running = [each for each in _with_callers(before) if each.depth >= after.depth]
        if self._lines[running[-1].number] == self._lines[after.number] and not self._restarts[after.number]:
            running.pop()
        return [each for each in running if self._only in (None, line_of(each))]


def _with_callers(point: Point | None) -> Iterator[Point]:
    while point:
        yield point
        point = point.caller
