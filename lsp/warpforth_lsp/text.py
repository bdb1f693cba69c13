"""A buffer's text, and positions in it as the client counts them.

pygls has such a class, but it also ends lines at form feeds and U+2028, which editors do not.
"""

from bisect import bisect_left

from lsprotocol import types

from warpforth.frontend.diagnostics import Place
from warpforth.frontend.source import Region, Source

_BOM = "\ufeff"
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

    def edited(self, range: types.Range, replacement: str) -> "Text":
        start, end = sorted(map(self._index, (range.start, range.end)))
        return Text(self.content[:start] + replacement + self.content[end:], self.encoding)

    def _index(self, position: types.Position) -> int:
        """A position past the end of its line, or of the text, stands for that end."""
        starts = self._source.line_starts
        if position.line >= len(starts):
            return len(self.content)
        line = self._source.line(position.line + 1)
        column = bisect_left(range(len(line)), position.character, key=lambda n: units(line[:n], self.encoding))
        return starts[position.line] + column

    def offset(self, position: types.Position) -> int:
        return max(self._index(position) - self._hidden, 0)

    def region(self, range: types.Range) -> Region:
        return Region(*sorted(map(self.offset, (range.start, range.end))))

    def line_and_character(self, offset: int) -> tuple[int, int]:
        index = offset + self._hidden
        line, column = self._source.position(index)
        return line - 1, units(self.content[index - column + 1 : index], self.encoding)

    def position(self, offset: int) -> types.Position:
        return types.Position(*self.line_and_character(offset))

    def range(self, region: Region) -> types.Range:
        return types.Range(self.position(region.start), self.position(region.end))

    def range_of(self, place: Place) -> types.Range:
        def offset(line: int, column: int) -> int:
            return self._source.line_starts[line - 1] + column - 1 - (self._hidden if line > 1 else 0)

        return self.range(Region(offset(place.line, place.column), offset(place.end_line, place.end_column)))
