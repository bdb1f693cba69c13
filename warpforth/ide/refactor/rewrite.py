"""Describes the edits to one file with what their words are meant to refer to, and maps offsets across them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from warpforth.diagnostics.source import Region, Source
from warpforth.ide.file import Edit
from warpforth.ide.refactor.referents import Referent


class RefusedError(Exception):
    """An edit cannot be made. The message says why."""


class Piece(NamedTuple):
    """Some new text. With `means`, it is one word that must refer to that, by the places before the edit.

    A word that declares a name refers to itself. So it takes the place of the declaration that it `means`.
    """

    text: str
    means: Referent | None = None


class Splice(NamedTuple):
    """A replacement of one region by some pieces."""

    region: Region
    pieces: Sequence[Piece]

    @property
    def text(self) -> str:
        return text_of(self.pieces)


def text_of(pieces: Iterable[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Applies edits that are apart and in order."""
    pieces, done = [], 0
    for (start, end), replacement in edits:
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])


class Rewrite:
    """The splices of one source, which must not overlap. Offsets start after a byte-order mark."""

    def __init__(self, source: Source, splices: Iterable[Splice]) -> None:
        self.source = source
        self.splices = sorted(splices, key=lambda splice: splice.region)
        self.edits = [Edit(splice.region, splice.text) for splice in self.splices]
        self.new_regions: list[Region] = []  # of each splice's text
        self._starts = [splice.region.start for splice in self.splices]
        growth = 0
        for (start, end), text in self.edits:
            self.new_regions.append(Region(start + growth, start + growth + len(text)))
            growth += len(text) - (end - start)
        self._new_starts = [region.start for region in self.new_regions]

    def new_text(self) -> str:
        return edited(self.source.text.removeprefix("\ufeff"), self.edits)

    def written_words(self) -> Iterator[tuple[int, Piece]]:
        """Yields each piece that must refer to something, with its offset in the new text."""
        for splice, (offset, _) in zip(self.splices, self.new_regions, strict=True):
            for piece in splice.pieces:
                if piece.means:
                    yield offset, piece
                offset += len(piece.text)

    def forward(self, region: Region) -> int | None:
        """Returns where a region of the old text starts in the new one, or None if a splice changes it."""
        last = bisect_right(self._starts, region.end - 1) - 1
        if last < 0:
            return region.start
        end = self.edits[last].region.end
        return None if end > region.start else region.start - end + self.new_regions[last].end

    def backward(self, offset: int) -> int:
        """Maps an offset in the new text to the old one. All of a splice's text is at that splice's start."""
        last = bisect_right(self._new_starts, offset) - 1
        if last < 0:
            return offset
        old, new = self.edits[last].region, self.new_regions[last]
        return old.start if offset < new.end else offset - new.end + old.end

    def settled(self, offset: int) -> int:
        """Moves an offset in the old text to the start of the splice that replaces it, if one does."""
        last = bisect_right(self._starts, offset) - 1
        return self._starts[last] if last >= 0 and offset < self.edits[last].region.end else offset

    def is_written(self, offset: int) -> bool:
        """Whether a splice wrote the character at an offset in the new text."""
        last = bisect_right(self._new_starts, offset) - 1
        return last >= 0 and offset < self.new_regions[last].end
