"""How one stage of a reduction divides its work among blocks and threads.

The order of a sum along the last axis follows from its length and type, so a row has the same bits in any batch.
"""

import math
from typing import NamedTuple

from warpforth import limits
from warpforth.ops.common.size_classes import is_short, lanes_for, widest_or_one
from warpforth.ops.common.sizing import (
    blocks_to_saturate,
    ceil_div,
    has_vector_warps,
    most_blocks_along_y,
    power_of_two,
)
from warpforth.ops.common.strided_rows import Rows
from warpforth.ops.plan import ArrayRef
from warpforth.target import Target

_MOST_SEGMENTS = 4096  # of a row

# On a GPU.
_THREADS, _THREADS_FOR_SHORT_ROWS = 256, 128
_ITEMS = 16
_LONGEST_UNSPLIT, _SHORTEST_SEGMENT = 16_384, 4096
_FEWEST_STEPS, _MOST_STEPS = 32, 1024  # of one thread through a segment
_WAVES = 64  # of blocks, so that the last of them leaves the GPU idle for little of the time
_WIDEST_PACK = 4  # of columns. A wider one would cost more in registers and shared memory than it saves in loads
_ROWS_FOR_A_THREAD = 16
_LATER_ROWS_FOR_A_THREAD = 4  # a later stage has few values, so all of its time is latency
_FEWEST_ELEMENTS = 2048  # for a block of short rows

# Where a warp is a vector.
_VECTORS_AT_ONCE = 4
_BLOCK_ELEMENTS = 2**15
_WORTH_A_LAUNCH = 2**18  # elements, below which a second stage costs more than further threads gain
_STRIP = 2048  # columns
_SHORTEST_BANDS = 256  # rows for a segment, so that the second stage has little to read
_ENOUGH_BLOCKS = 64
_FEWEST_TO_WIDEN = 512  # rows


class Division(NamedTuple):
    """A kernel, with the constants and arguments that divide its work, and its blocks for each segment."""

    kernel: str
    defines: dict[str, int]
    arguments: dict[str, int]
    blocks: int
    block: tuple[int, int]


def segment(target: Target, outer: int, length: int, inner: int, *, is_first: bool) -> int:
    """The elements along the axis that one block folds."""
    if inner == 1:
        is_vector = has_vector_warps(target)
        if length <= (_WORTH_A_LAUNCH if is_vector else _LONGEST_UNSPLIT):
            return max(length, 1)
        return max(power_of_two(ceil_div(length, _MOST_SEGMENTS)), _BLOCK_ELEMENTS if is_vector else _SHORTEST_SEGMENT)
    if has_vector_warps(target):
        if not is_first or outer * length * inner <= _WORTH_A_LAUNCH:
            return max(length, 1)
        wanted_segments = ceil_div(_ENOUGH_BLOCKS, outer * ceil_div(inner, _STRIP))
        return max(ceil_div(length, wanted_segments), _SHORTEST_BANDS, _BLOCK_ELEMENTS // inner)
    across, down = _column_block(outer * inner, length, is_first=is_first)
    wanted_segments = ceil_div(_WAVES * blocks_to_saturate(target), ceil_div(outer * inner, across))
    # A later stage has too few values to be worth another launch.
    steps = min(max(ceil_div(length, wanted_segments * down), _FEWEST_STEPS), _MOST_STEPS) if is_first else _MOST_STEPS
    return max(steps * down, ceil_div(length, most_blocks_along_y(target)))


def of_rows(target: Target, piece: Rows, segment: int, *, is_first: bool) -> Division:
    """For a fold along the last axis."""
    x = piece.arrays["X"]
    length = x.shape[-2]
    if has_vector_warps(target):
        block = limits.WARP, 1
        defines = {"LARGE-GROUPS": False, "ITEMS": _VECTORS_AT_ONCE, "LAST-ITEMS": 1}
        height = ceil_div(_BLOCK_ELEMENTS, max(segment, limits.WARP))
    else:
        size = min(power_of_two(ceil_div(length, _ITEMS)), _THREADS)
        block = size, _THREADS_FOR_SHORT_ROWS // size if size <= limits.WARP else 1
        widest = limits.WIDEST_ACCESS // x.itemsize
        is_packed = is_first and (length % widest == 0 or length > _LONGEST_UNSPLIT)
        defines = {"ITEMS": _ITEMS, "WIDTH": widest if is_packed else 1}
        # A block of very short rows takes several turns, unless that would leave too few blocks.
        turns = min(_FEWEST_ELEMENTS // (segment * block[1]), piece.rows // (block[1] * 8 * blocks_to_saturate(target)))
        height = block[1] * max(turns, 1)
    return Division("reductions/reduce-rows", defines, {"HEIGHT": height}, ceil_div(piece.rows, height), block)


def of_short_rows(target: Target, length: int) -> tuple[int, int]:
    """The threads of a block that is one vector, and its rows."""
    threads = lanes_for(target, length)
    return threads, ceil_div(_BLOCK_ELEMENTS, max(length, threads) * threads) * threads


def should_widen(target: Target, x: ArrayRef, axis: int) -> bool:
    """Whether the axes after this one make rows that are worth joining: short, adjacent and many."""
    before, length, inner = x.shape[:axis], x.shape[axis], math.prod(x.shape[axis + 1 :])
    is_worthwhile = inner > 1 and is_short(inner) and length >= _FEWEST_TO_WIDEN and x.length >= _WORTH_A_LAUNCH // 2
    return has_vector_warps(target) and is_worthwhile and x.can_be_reshaped(*before, length * inner)


def of_columns(target: Target, piece: Rows, segment: int, *, is_first: bool) -> Division:
    """For a fold along any other axis."""
    x = piece.arrays["X"]
    length, inner = x.shape[-2:]
    if has_vector_warps(target):
        columns = ceil_div(_BLOCK_ELEMENTS, max(min(length, segment), 1))
        breadth, threads = min(ceil_div(columns, _STRIP) * _STRIP, inner), lanes_for(target, inner)
        height = ceil_div(columns, max(breadth, threads))
        blocks = ceil_div(piece.rows, height) * ceil_div(inner, breadth)
        sizes = {"HEIGHT": height, "BREADTH": breadth}
        return Division("reductions/reduce-bands", {"THREADS": threads}, sizes, blocks, (threads, 1))
    width = widest_or_one(inner, x, most=_WIDEST_PACK) if is_first else 1
    packs = piece.rows * inner // width
    block = _column_block(packs, length, is_first=is_first)
    return Division("reductions/reduce-columns", {"WIDTH": width}, {}, ceil_div(packs, block[0]), block)


def _column_block(columns: int, length: int, *, is_first: bool) -> tuple[int, int]:
    """A block of up to a warp's worth of columns, and as many rows as then fit and have work."""
    narrowest, rows = (limits.WARP, _ROWS_FOR_A_THREAD) if is_first else (8, _LATER_ROWS_FOR_A_THREAD)
    down = min(_THREADS // min(power_of_two(columns), narrowest), power_of_two(length // rows))
    return _THREADS // down, down
