"""The host's account of the key-value cache: how much of it the text fills, and which pages the text has."""

import numpy as np

import warpforth as wf
from errors import UserError


class Positions:
    """Hands out up to `capacity` positions. With a `page_size` they lie in pages, and otherwise in one run."""

    def __init__(self, capacity: int, page_size: int | None, device: str | None) -> None:
        self.page_size = max(min(page_size or capacity, capacity), 1)
        self.pages = -(-capacity // self.page_size)
        self._capacity = capacity
        self._taken = np.full((1, self.pages), -1, np.int32)
        self.table = wf.to_device(self._taken, device) if page_size else None
        self.release_all()

    def release_all(self) -> None:
        self.free = self._capacity
        # A server's texts share one pool, and so get their pages in any order. Here that is from the last down.
        self._free_pages = list(range(self.pages))

    def reserve(self, tokens: int) -> None:
        """Claims positions. The host must count them, as a GPU would not notice a write past the end."""
        if tokens > self.free:
            raise UserError(f"the cache has room for {self.free} more tokens, not {tokens}")
        self.free -= tokens
        lacking = range(self.pages - len(self._free_pages), -((self.free - self._capacity) // self.page_size))
        if self.table is not None and lacking:
            self._taken[0, lacking] = [self._free_pages.pop() for _ in lacking]
            self.table.copy_from(self._taken)
