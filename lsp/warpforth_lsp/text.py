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


def code_units(text: str, encoding: str) -> int:
    """The length of a text in the code units of a position encoding."""
    if text.isascii():
        return len(text)
    codec, size = _CODECS[encoding]
    return len(text.encode(codec, "surrogatepass")) // size


class Text:
    """Converts between the client's positions and the checker's offsets, which count characters after any BOM."""

    def __init__(self, content: str, encoding: str) -> None:
        self.content = content
        self.encoding = encoding
        self._source = Source(content, "")
        self._bom_length = int(content.startswith(_BOM))

    def edited(self, changes: Iterable[types.TextDocumentContentChangeEvent]) -> "Text":
        """The text after a sequence of changes, each of which applies to the result of the one before.

        After a format or a rename, editors send thousands, last place first. Such a run needs only one table of lines.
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
    def _units_before_stride(self) -> list[int]:
        """How many code units precede each multiple of `_STRIDE` characters."""
        pieces = (self.content[start : start + _STRIDE] for start in range(0, len(self.content), _STRIDE))
        return list(accumulate((code_units(piece, self.encoding) for piece in pieces), initial=0))

    def _units_between(self, start: int, end: int) -> int:
        """The code units between two indices, in a time that does not grow with their distance."""
        if end - start <= _STRIDE:
            return code_units(self.content[start:end], self.encoding)
        before, through = (
            self._units_before_stride[n // _STRIDE] + self._units_between(n - n % _STRIDE, n) for n in (start, end)
        )
        return through - before

    def _index(self, position: types.Position) -> int:
        """The index in `content` of a position. One past the end of its line, or of the text, means that end."""
        starts = self._source.line_starts
        if position.line >= len(starts):
            return len(self.content)
        start, length = starts[position.line], len(self._source.line(position.line + 1))
        return start + bisect_left(
            range(length), position.character, key=lambda n: self._units_between(start, start + n)
        )

    def offset(self, position: types.Position) -> int:
        return max(self._index(position) - self._bom_length, 0)

    def region(self, range: types.Range) -> Region:
        return Region(*sorted(map(self.offset, (range.start, range.end))))

    def line_and_character(self, offset: int) -> tuple[int, int]:
        index = offset + self._bom_length
        line, column = self._source.position(index)
        return line - 1, self._units_between(index - column + 1, index)

    def position(self, offset: int) -> types.Position:
        return types.Position(*self.line_and_character(offset))

    def range(self, region: Region) -> types.Range:
        return types.Range(self.position(region.start), self.position(region.end))

    def range_of(self, place: Place) -> types.Range:
        """The client's range for a diagnostic's place."""

        def offset(line: int, column: int) -> int:
            return self._source.line_starts[line - 1] + column - 1 - (self._bom_length if line > 1 else 0)

        return self.range(Region(offset(place.line, place.column), offset(place.end_line, place.end_column)))
