"""Where each kind of step leads, by line or by word, and where another thread is at the same place."""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from warpforth import cancellation
from warpforth.debugger.point_table import Mask, PointTable, numbers_in
from warpforth.debugger.steps import Point
from warpforth.debugger.trace import Trace


class Stride(Enum):
    OVER = auto()
    IN = auto()
    OUT = auto()


def point_at(trace: Trace, number: int) -> Point:
    """The point of a step that is known to exist."""
    point = trace.point(number)
    assert point
    return point


def targets(table: PointTable, point: Point, stride: Stride, *, by_word: bool) -> Mask:
    """The points at which a step forwards from `point` ends."""
    if stride is Stride.OUT:
        return table.depths < point.depth if point.depth else table.mask(each for each in table.points if each.is_end)
    if by_word:
        return table.depths <= point.depth if stride is Stride.OVER else ~table.mask(())
    line = table.on_line_of(point)
    return ~(table.with_callees(line) if stride is Stride.OVER else line) | (line & table.restarts)


def previous_line(table: PointTable, trace: Trace, number: int) -> int:
    """The step at which the line that ran just before a step began, in the step's own word or else in its caller."""
    if number == 0:
        return 0
    depth, before = point_at(trace, number).depth, point_at(trace, number - 1)
    while before.caller and before.depth > depth:
        before = before.caller
    line = table.on_line_of(before)
    bounds = ~table.with_callees(line) | (line & table.restarts)
    found = trace.find(numbers_in(bounds), number - 1, backward=True)
    if found is None:
        return 0
    return found if line[point_at(trace, found).number] else found + 1


def start_of_call(trace: Trace, number: int, point: Point) -> int:
    """The first step of the call in which `point` is running at a step."""
    call = trace.find([point.caller.number], number, backward=True) if point.caller else None
    return 0 if call is None else call + 1


def same_place(trace: Trace, number: int, other: Trace) -> int | None:
    """The step at which another thread is where this one is, or None if it never gets there.

    That is the same moment if the two run in step. Otherwise it is the same pass over the word, or else its last.
    """
    if other.thread in trace.warp and (lane := trace.lanes(number).get(other.thread)):
        return lane.number
    point = point_at(trace, number).number
    earlier = sum(map(len, _passes(trace, point, number)))
    last = None
    for steps in _passes(other, point, None):
        if earlier < len(steps):
            return int(steps[earlier])
        earlier, last = earlier - len(steps), int(steps[-1])
    return last


def _passes(trace: Trace, point: int, before: int | None) -> Iterator[NDArray[np.intp]]:
    """The steps at a point, some at a time. If `before` is given, it is one of them, and the last is before it."""
    start = trace.find([point], 0)
    while start is not None and start != before:
        cancellation.checkpoint()
        numbers = trace.point_numbers(start)[: None if before is None else before - start]
        yield start + np.flatnonzero(numbers == point)
        start = trace.find([point], start + len(numbers))
