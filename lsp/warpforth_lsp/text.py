"""A buffer's text, and positions in it as the client counts them.

pygls has such a class, but it also ends lines at form feeds and U+2028, which editors do not.
"""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

from lsprotocol import types

from warpforth.diagnostics.source import Place, Region, Source

_BOM = "\ufeff"
_STRIDE = 512
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def units(text: str, encoding: str) -> int:
    if text.isascii():
        return len(text)
    codec, size = _CODECS[encoding]
    return len(text.encode(codec, "surrogatepass")) // size


class Text:
    """Offsets are the checker's: in characters, and not counting a byte-order mark."""

    def __init__(self, content: str, encoding: str) -> None:
        self.content = content
        self.encoding = encoding
        self._source = Source(content, "")
        self._hidden = int(content.startswith(_BOM))

    def edited(self, changes: Iterable[types.TextDocumentContentChangeEvent]) -> "Text":
        """Each change is to the text that the one before leaves.

        After a format or a rename, editors send thousands, last place first. Those need only one table of lines.
        """
        text, untouched, tail = self, len(self.content), list[str]()

        def so_far() -> Text:
            return Text(text.content[:untouched] + "".join(reversed(tail)), self.encoding)

        for change in changes:
            if not isinstance(change, types.TextDocumentContentChangePartial):
                text, untouched, tail = Text(change.text, self.encoding), len(change.text), []
                continue
            ends = change.range.start, change.range.end
            if tail and max(map(text._index, ends)) >= untouched:
                text = so_far()
                untouched, tail = len(text.content), []
            start, end = sorted(map(text._index, ends))
            tail += [text.content[end:untouched], change.text]
            untouched = start
        return so_far()

    @cached_property
    def _milestones(self) -> list[int]:
        """The units before each multiple of the stride."""
        pieces = (self.content[start : start + _STRIDE] for start in range(0, len(self.content), _STRIDE))
        return list(accumulate((units(piece, self.encoding) for piece in pieces), initial=0))

    def _units(self, start: int, end: int) -> int:
        """It takes no longer in a very long line."""
        if end - start <= _STRIDE:
            return units(self.content[start:end], self.encoding)
        before, through = (self._milestones[n // _STRIDE] + self._units(n - n % _STRIDE, n) for n in (start, end))
        return through - before

    def _index(self, position: types.Position) -> int:
        """A position past the end of its line, or of the text, stands for that end."""
        starts = self._source.line_starts
        if position.line >= len(starts):
            return len(self.content)
        start, length = starts[position.line], len(self._source.line(position.line + 1))
        return start + bisect_left(range(length), position.character, key=lambda n: self._units(start, start + n))

    def offset(self, position: types.Position) -> int:
        return max(self._index(position) - self._hidden, 0)

    def region(self, range: types.Range) -> Region:
        return Region(*sorted(map(self.offset, (range.start, range.end))))

    def line_and_character(self, offset: int) -> tuple[int, int]:
        index = offset + self._hidden
        line, column = self._source.position(index)
        return line - 1, self._units(index - column + 1, index)

    def position(self, offset: int) -> types.Position:
        return types.Position(*self.line_and_character(offset))

    def range(self, region: Region) -> types.Range:
        return types.Range(self.position(region.start), self.position(region.end))

    def range_of(self, place: Place) -> types.Range:
        def offset(line: int, column: int) -> int:
            return self._source.line_starts[line - 1] + column - 1 - (self._hidden if line > 1 else 0)

        return self.range(Region(offset(place.line, place.column), offset(place.end_line, place.end_column)))
