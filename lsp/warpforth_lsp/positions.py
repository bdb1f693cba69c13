"""Positions in a text as the client counts them. Workers use this too, so it does not import the protocol's types."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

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


class Positions:
    """Finds the client's line and character for the checker's offsets, which count characters after any BOM."""

    def __init__(self, content: str, encoding: str) -> None:
        self.content = content
        self.encoding = encoding
        self._source = Source(content, "")
        self._is_ascii = content.isascii()
        self._bom_length = int(content.startswith(_BOM))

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

    def line_and_character(self, offset: int) -> tuple[int, int]:
        index, starts = offset + self._bom_length, self._source.line_starts
        line = bisect_right(starts, index) - 1
        return line, index - starts[line] if self._is_ascii else self._units_between(starts[line], index)

    def region_of(self, place: Place) -> Region:
        def offset(line: int, column: int) -> int:
            return self._source.line_starts[line - 1] + column - 1 - (self._bom_length if line > 1 else 0)

        return Region(offset(place.line, place.column), offset(place.end_line, place.end_column))
