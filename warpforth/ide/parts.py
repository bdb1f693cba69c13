"""The parts of a checked file as the editor features see them, and which of them a place belongs to."""

from bisect import bisect_right

from warpforth.diagnostics.source import Region
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.ide.file import File


class Parts(list[File]):
    """A `File` for each part of a checked file, in order: the shared part if it has one, and then each kernel."""

    def __init__(self, checked: CheckedFile) -> None:
        super().__init__(map(File, checked.parts))
        self.checked = checked

    def at(self, offset: int) -> File:
        return self[self._position(offset)]

    def within(self, region: Region) -> list[tuple[File, Region]]:
        """Returns the parts that a region reaches, each with its own share of the region."""
        parts = self[self._position(region.start) : self._position(region.end) + 1]
        starts = [region.start, *(part.extent.start for part in parts[1:])]
        return list(zip(parts, map(Region, starts, [*starts[1:], region.end]), strict=True))

    def _position(self, offset: int) -> int:
        return max(bisect_right(self, offset, key=lambda part: part.extent.start) - 1, 0)
