"""Decides which words a breakpoint in a source stops at."""

from collections.abc import Sequence
from typing import NamedTuple

from warpforth.debugger.steps import Point
from warpforth.diagnostics.source import Source
from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.tokens import TokenKind, detached_span

NO_CODE = "there is no code at or after this line"


class Placement(NamedTuple):
    """The points that a breakpoint has been moved to, or why it has none."""

    points: Sequence[Point] = ()
    is_line: bool = False  # it stops as the thread comes to the line, and not at each of the points
    why_not: str = ""


def lines_of_code(source: Source) -> list[int]:
    """The lines of a source that hold more than comments, directives and the start of a definition, in order."""
    words = (token for token in tokens_within(detached_span(source.text)) if token.kind is TokenKind.WORD)
    lines: dict[int, None] = {}
    for word in words:
        if word.text == ":":
            next(words, None)
        else:
            lines[source.position(word.start)[0]] = None
    return list(lines)


class SourcePoints:
    """The points that lie in one source."""

    def __init__(self, source: Source, points: Sequence[Point]) -> None:
        self._code = lines_of_code(source)
        self.by_line: dict[int, list[Point]] = {}
        for point in sorted(points, key=lambda each: (each.place.line, each.place.column)):
            if point.place.file == source.name and not point.is_end:
                self.by_line.setdefault(point.place.line, []).append(point)

    def place(self, line: int, column: int | None) -> Placement:
        """Moves on from a comment to the code below it. Code that never runs is refused, since a move would mislead."""
        if line not in self.by_line:
            if line in self._code:
                return Placement(why_not="this kernel never runs this line")
            if (below := next((each for each in self.by_line if each > line), None)) is None:
                has_code = bool(self._code) and self._code[-1] > line
                return Placement(why_not="this kernel runs none of the code below this line" if has_code else NO_CODE)
            line, column = below, None
        points = self.by_line[line]
        if column is None:
            return Placement(points, is_line=True)
        word = next((each for each in points if each.place.column + len(each.place.word) > column), points[-1])
        return Placement([each for each in points if each.place.column == word.place.column])


def place_in_word(points: Sequence[Point], name: str) -> Placement:
    """The first word of each call of a definition."""
    first: dict[Point, Point] = {}
    for point in sorted(points, key=lambda each: (each.place.line, each.place.column)):
        if point.caller and point.definition.casefold() == name.strip().casefold():
            first.setdefault(point.caller, point)
    return Placement(list(first.values()), why_not="" if first else "this kernel calls no word of this name")
