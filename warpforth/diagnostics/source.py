"""A source text, and places in it: by offset, and by line and column."""

import hashlib
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

_LINE_END = re.compile(r"\r\n?|\n")


class Region(NamedTuple):
    """A range of text by character offsets."""

    start: int
    end: int

    def touches(self, other: "Region") -> bool:
        """Whether the two regions overlap or are adjacent."""
        return self.start <= other.end and other.start <= self.end


class Source:
    """A text and the name of its file. Only LF, CRLF and CR end a line."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name

    @cached_property
    def digest(self) -> str:
        """Stands for the name and the text in a key."""
        return hashlib.sha256(f"{self.name!a}{self.text}".encode("utf-8", "surrogatepass")).hexdigest()

    @cached_property
    def line_starts(self) -> list[int]:
        # An editor asks after every keystroke. `splitlines` is the fast way, but also ends a line at a form feed.
        text = self.text
        lines = (text + " ").splitlines(keepends=True)
        lone_returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
        if len(lines) == text.count("\n") + lone_returns + 1:
            return list(accumulate(map(len, lines[:-1]), initial=0))
        return [0, *(match.end() for match in _LINE_END.finditer(text))]

    def position(self, offset: int) -> tuple[int, int]:
        """Converts a character offset to a line and a column, both counted from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line(self, number: int) -> str:
        """Returns the text of a line, counted from 1, without its line end."""
        starts = self.line_starts
        end = starts[number] if number < len(starts) else len(self.text)
        return self.text[starts[number - 1] : end].rstrip("\r\n")


@dataclass(frozen=True)
class Place:
    """A range of text by line and column, counted in characters from 1. The end is just past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int
