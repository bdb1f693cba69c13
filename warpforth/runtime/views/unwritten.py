"""Keeps track of which bytes of a `wf.empty` array on the host have been written, for the sanitizer.

Only the sanitizer sees single stores. Any other launch, a copy or an export counts as writing the whole of the view
that it is given, and notes that by one call into C. No map of the bytes exists until the sanitizer asks for it.
"""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from warpforth.runtime.views.ndarrays import extent_of
from warpforth.runtime.views.view import ArrayView

_MOST_EXTENTS = 4096  # past which all of the memory counts as written, so that the record stays small


class WriteRecord:
    """The owner of memory that started undefined."""

    __slots__ = ("_bytes", "_extents", "_memory", "_whole", "address")

    def __init__(self, view: ArrayView) -> None:
        self.address = view.address
        self._memory = view.owner
        self._whole = extent_of(view)
        self._extents: set[range] = set()  # of addresses: written, and not yet in `_bytes`
        self._bytes: NDArray[np.uint8] | None = None

    def announcer(self, view: ArrayView) -> Callable[[], None] | None:
        """The `announce_write` of a view of this memory."""
        if len(self._extents) > _MOST_EXTENTS:
            self._extents.add(self._whole)
        return None if self._whole in self._extents else functools.partial(self._extents.add, extent_of(view))

    def written_bytes(self, zeros: Callable[[int], NDArray[np.uint8]]) -> NDArray[np.uint8] | None:
        """A byte for each of the memory's, which is 1 once that is written, or None if all count as written.

        The caller marks its own writes there. `zeros` makes the map, the first time.
        """
        if self._whole in self._extents:
            self._bytes = None
            return None
        if self._bytes is None:
            self._bytes = zeros(len(self._whole))
        written = self._bytes
        for extent in self._extents - {self._whole}:
            written[extent.start - self.address : extent.stop - self.address] = 1
            self._extents.discard(extent)
        return written


def unannounced(view: ArrayView) -> ArrayView:
    """The view for a sanitized launch, which marks exactly what it writes."""
    return view.replace(announce_write=None) if isinstance(view.owner, WriteRecord) else view
