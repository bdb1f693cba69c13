"""A buffer's text, and positions in it as the client counts them.

pygls has such a class, but it also ends lines at form feeds and U+2028, which editors do not.
"""

from bisect import bisect_left
from collections.abc import Iterable

from lsprotocol import types

from warpforth.diagnostics.source import Place, Region
from warpforth_lsp.positions import Positions


class Text(Positions):
    """Converts between the client's positions and the checker's offsets, which count characters after any BOM."""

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

    def position(self, offset: int) -> types.Position:
        return types.Position(*self.line_and_character(offset))

    def range(self, region: Region) -> types.Range:
        return types.Range(self.position(region.start), self.position(region.end))

    def range_of(self, place: Place) -> types.Range:
        """The client's range for a diagnostic's place."""
        return self.range(self.region_of(place))
