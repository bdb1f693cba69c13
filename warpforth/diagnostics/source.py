"""A source text, and places in it: by offset, and by line and column."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

_LINE_END = re.compile(r"\r\n?|\n")


class Region(NamedTuple):
    """Offsets into a text, in characters."""

    start: int
    end: int

    def touches(self, other: "Region") -> bool:
        return self.start <= other.end and other.start <= self.end


class Source:
    """Only LF, CRLF and CR end a line. Lines and columns count from 1, in characters."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line(self, number: int) -> str:
        starts = self.line_starts
        end = starts[number] if number < len(starts) else len(self.text)
        return self.text[starts[number - 1] : end].rstrip("\r\n")


@dataclass(frozen=True)
class Place:
    """Counted from 1, in characters. The end is just past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int
