"""How the threads of a block are laid over the lanes of vectors."""

import math
from dataclasses import dataclass
from functools import cached_property

from warpforth.backends.cpu.abi.sanitizer import MAX_ROWS
from warpforth.limits import WARP, Dim3


@dataclass(frozen=True)
class WarpLayout:
    """Divides a block into warps of consecutive threads, x fastest.

    In a narrow block a warp spans several *rows* of the block. A large kernel may have warps of fewer than 32 lanes.
    """

    block: Dim3
    max_lanes: int = WARP
    min_lanes: int = 1

    @cached_property
    def threads(self) -> int:
        return math.prod(self.block)

    @cached_property
    def lanes(self) -> int:
        return min(self.max_lanes, max(self.min_lanes, 1 << (self.threads - 1).bit_length()))

    @property
    def warps(self) -> int:
        return -(-self.threads // self.lanes)

    @property
    def is_padded(self) -> bool:
        """Whether the last warp has lanes that are no thread's."""
        return self.threads % self.lanes != 0

    @cached_property
    def _width(self) -> int:
        """The block's first extent that is more than 1."""
        return next((extent for extent in self.block if extent > 1), 1)

    @cached_property
    def rows(self) -> int:
        rows, rest = divmod(self.lanes, self._width)
        return rows if not rest and rows <= MAX_ROWS else 1

    @property
    def row_lanes(self) -> int:
        return self.lanes // self.rows

    def period(self, axis: int) -> int:
        """How many consecutive threads share each index along `axis`."""
        return math.prod(self.block[:axis])

    def varies(self, axis: int) -> bool:
        """Whether the thread's index along `axis` differs between the lanes of a warp."""
        return self.block[axis] > 1 and self.period(axis) % self.lanes != 0

    def stride(self, axis: int) -> int | None:
        """The step in the thread's index from one lane of a row to the next, if there is just one."""
        if not self.varies(axis):
            return 0
        if self._width != self.threads and self._width % self.row_lanes:
            return None
        return 1 if self.period(axis) == 1 else 0
