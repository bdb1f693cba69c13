"""A kernel's points as arrays, so that a set of them is a mask and a run of steps can be searched in bulk."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from warpforth.debugger.steps import Point

Mask = NDArray[np.bool_]  # a set of points, by their numbers


class PointTable:
    """The depth and the line of each point. A line of a word counts once for each chain of calls that reaches it."""

    def __init__(self, points: Sequence[Point]) -> None:
        self.points = points
        self.depths = np.array([point.depth for point in points], np.int64)
        self.lines = np.zeros(len(points), np.int64)  # equal for the points of one line
        self.restarts = self.mask(())  # where a loop that comes back runs the line anew
        by_line: dict[tuple[Point | None, str, int, bool], list[Point]] = {}
        for point in points:
            by_line.setdefault((point.caller, point.place.file, point.place.line, point.is_end), []).append(point)
        for number, words in enumerate(by_line.values()):
            self.lines[[each.number for each in words]] = number
            first = min(words, key=lambda each: each.place.column)
            self.restarts[first.number] = first.place.word.upper() != "BEGIN"
        callers = np.array([(point.caller or point).number for point in points], np.int64)
        by_depth = np.argsort(self.depths, kind="stable")
        levels = np.split(by_depth, np.flatnonzero(np.diff(self.depths[by_depth])) + 1)
        self._levels = [(level, callers[level]) for level in levels[1:]]

    def mask(self, points: Iterable[Point]) -> Mask:
        mask = np.zeros(len(self.points), np.bool_)
        mask[[point.number for point in points]] = True
        return mask

    def on_line_of(self, point: Point) -> Mask:
        mask: Mask = self.lines == self.lines[point.number]
        return mask

    def with_callees(self, mask: Mask) -> Mask:
        """Some points, and those of all the words that they call, however deep."""
        reached = mask.copy()
        for level, callers in self._levels:
            reached[level] |= reached[callers]
        return reached


def numbers_in(mask: Mask) -> list[int]:
    """A mask in the form that `Trace.find` takes."""
    return list(np.flatnonzero(mask).tolist())
