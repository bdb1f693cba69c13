"""How threads are assigned to rows, for the kernels that include thread-groups.forth."""

import bisect
import math
from typing import NamedTuple

from warpforth import limits
from warpforth.ops.common.sizing import ceil_div, has_vector_warps, most_blocks_along_y, vector_width
from warpforth.ops.plan import ArrayRef, size_of
from warpforth.target import Target

BLOCK_THREADS = 128
# Past a warp the sizes rise by halves, which leaves few threads idle and makes few specializations.
_GROUP_SIZES = (1, 2, 4, 8, 16, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
_REDUCTION_ITEMS = 16


class RowLayout(NamedTuple):
    """The defines and the shape of a launch that has a row's chunks along the grid's x, and the rows along its y."""

    defines: dict[str, int]
    grid: tuple[int, int]
    block: tuple[int, int]

    @property
    def chunk(self) -> int:
        """The elements of a row that one thread group holds at once."""
        return self.block[0] * self.defines["ITEMS"]


def reduction_layout(
    target: Target,
    rows: int,
    length: int,
    x: ArrayRef,
    *others: ArrayRef,
    most_threads: int,
    segments: int = 1,
    items: int = _REDUCTION_ITEMS,
) -> RowLayout:
    """The layout for a kernel in which a thread group reduces each row of `x`, or each of a row's `segments`.

    The order of a row's sum follows from its length and type alone, so neither batch nor alignment changes a bit.
    """
    if has_vector_warps(target):
        # One vector is a warp of adjacent elements, and the cache does the job of the registers.
        size, groups, accesses = limits.WARP, 1, {"ITEMS": 1}
    else:
        size = _GROUP_SIZES[bisect.bisect_left(_GROUP_SIZES, min(ceil_div(length, items), most_threads))]
        groups = groups_in_block(size)
        pack = math.gcd(length, limits.WIDEST_ACCESS // size_of(x.dtype))
        accesses = {"ITEMS": items, "PACK": pack, "WIDTH": min(pack, vector_width(length, x, *others))}
    grid = segments, min(ceil_div(rows, groups), most_blocks_along_y(target))
    return RowLayout({"GROUP-SIZE": size, "GROUPS": groups, **accesses}, grid, (size, groups))


def groups_in_block(group_size: int) -> int:
    """How many thread groups a block holds. A group of several warps needs the block's barrier to itself."""
    return BLOCK_THREADS // group_size if group_size <= limits.WARP else 1
