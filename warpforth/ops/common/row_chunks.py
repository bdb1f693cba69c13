"""Plans the launches of the kernels that include row-chunks.forth and row-segments.forth.

A row's length and type alone choose its layout, so neither batch nor alignment changes a bit. There are few layouts,
as each is a kernel to compile: on a GPU the size of a thread group is a run-time value.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from warpforth import limits
from warpforth.dtypes import DType
from warpforth.ops.common.sizing import (
    blocks_to_saturate,
    ceil_div,
    has_vector_warps,
    most_blocks_along_y,
    power_of_two,
    vector_width,
)
from warpforth.ops.common.strided_rows import Rows
from warpforth.ops.common.thread_groups import groups_in_block
from warpforth.ops.plan import (
    AT_LEAST_1D,
    FLOATS,
    Argument,
    ArrayRef,
    BadArgumentError,
    Defines,
    PlanBuilder,
    arithmetic_type,
)
from warpforth.target import Target

MOST_LAG = 63  # the columns by which `LAG` may start a row's chunks early, to align their stores
LOOPED_SEGMENT = 8192  # `SEGMENT`, where a group takes several chunks
MOST_THREADS = 512  # for a row, which with 32 items each leaves room for a second block
_SEGMENT_THREADS = 384  # for a segment, whose loop needs more registers
_LOOPING_THREADS = 128
# On the CPU, a group's size and a thread's items for rows that fit in them. A warp then has several rows.
_SHORT_VECTOR_LAYOUTS = (1, 2), (8, 1), (16, 1), (32, 1), (32, 2)
_ELEMENTS_FOR_A_CORE = 8192  # in a block, which hide the cost of starting it
_BLOCKS_FOR_THE_CORES = 64


class ChunkLayout(NamedTuple):
    """How a thread group holds a chunk. See the consts of row-chunks.forth."""

    size: int
    groups: int  # in a block
    items: int
    pack: int = 1
    width: int = 1
    fits: bool = True
    warps: bool = False
    is_size_known: bool = False

    @property
    def block(self) -> tuple[int, int]:
        return self.size, self.groups

    @property
    def segment(self) -> int:
        return self.size * self.items if self.fits else LOOPED_SEGMENT

    def defines(self, rows: Rows) -> Defines:
        accesses = {"ITEMS": self.items, "PACK": self.pack, "WIDTH": self.width}
        group = {"WARPS": self.warps, "LANES": self.size if self.is_size_known else 0}
        return {**accesses, **group, "FITS": self.fits, "AXES": rows.axes}


def row_input(plan: PlanBuilder, name: str, types: Collection[DType | str] = FLOATS) -> ArrayRef:
    """Takes an input whose rows lie along its last axis, with any strides."""
    array = plan.strided_input(name, types, AT_LEAST_1D)
    if (length := array.shape[-1]) > limits.DIMENSION:
        raise BadArgumentError(name, f"has rows of {length:,} elements, and the most is {limits.DIMENSION:,}")
    return array


def vector_layout(length: int) -> ChunkLayout:
    """The layout on the CPU. A long row's chunk is one vector, and the cache does the job of the registers."""
    for size, items in _SHORT_VECTOR_LAYOUTS:
        if length <= size * items:
            return ChunkLayout(size, limits.WARP // size, items, is_size_known=True)
    return ChunkLayout(limits.WARP, 1, 1, fits=False, is_size_known=True)


def wide_accesses(x: ArrayRef, *others: ArrayRef) -> tuple[int, int]:
    """The pack and the width for rows like those of `x`. A pack is the widest access, or else one element."""
    length, pack = x.shape[-1], limits.WIDEST_ACCESS // x.itemsize
    return (1, 1) if length % pack else (pack, min(pack, vector_width(length, x, *others)))


def group_size(length: int, items: int, segment_threads: int = MOST_THREADS) -> int:
    """The fewest threads that hold a row, or each of a long one's equal segments: a power of two, or whole warps."""
    threads = ceil_div(length, items)
    if threads > MOST_THREADS:
        threads = ceil_div(threads, ceil_div(threads, segment_threads))
    return power_of_two(threads) if threads <= limits.WARP else ceil_div(threads, limits.WARP) * limits.WARP


def chunk_layout(
    target: Target, x: ArrayRef, *others: ArrayRef, holds_rows: bool = True, segment_threads: int = _SEGMENT_THREADS
) -> ChunkLayout:
    """The layout for the rows of `x`. Unless it `holds_rows` from pass to pass, a few warps loop over a long one.

    A multiprocessor should have the registers for two blocks of `segment_threads`.
    """
    length, (pack, width) = x.shape[-1], wide_accesses(x, *others)
    if has_vector_warps(target):
        return vector_layout(length)
    items = 64 // arithmetic_type(x.dtype).size
    if length < limits.WARP or (pack == 1 and length <= 4 * limits.WARP):
        items, pack, width = 4, 1, 1
    if length <= items * limits.WARP:
        return ChunkLayout(size := group_size(length, items), groups_in_block(size), items, pack, width)
    if pack > 1 or not holds_rows:
        items *= 2
    else:  # narrow accesses need more registers
        segment_threads = MOST_THREADS // 2
    size = max(group_size(length, items, segment_threads), limits.WARP)
    if not holds_rows:
        size = min(size, _LOOPING_THREADS)
    return ChunkLayout(size, groups_in_block(size), items, pack, width, fits=holds_rows, warps=True)


def rows_for_a_block(target: Target, rows: Rows, layout: ChunkLayout) -> int:
    """How many consecutive rows each block along the grid's y takes."""
    turns = _ELEMENTS_FOR_A_CORE // max(rows.length * layout.groups, limits.WARP) if has_vector_warps(target) else 1
    return layout.groups * max(turns, ceil_div(rows.rows, layout.groups * most_blocks_along_y(target)))


def blocks_for_a_row(target: Target, row_blocks: int, segments: int) -> int:
    """How many blocks share a row's segments. They are no more than fill the device, as each merges all the parts."""
    blocks = _BLOCKS_FOR_THE_CORES if has_vector_warps(target) else blocks_to_saturate(target)
    return max(min(blocks // row_blocks, segments), 1)


def launch_rows(
    plan: PlanBuilder,
    target: Target,
    kernel: str,
    rows: Rows,
    layout: ChunkLayout,
    defines: Defines,
    others: Mapping[str, Argument],
    *,
    part_floats: int = 2,
    maps_segments: bool = True,
) -> None:
    """Launches a kernel on the arrays of `rows`, and on `others`, with a launch for each pass if blocks share rows.

    If its second pass `maps_segments`, that goes over the row again. Otherwise it only merges the parts.
    """
    share, segments = rows_for_a_block(target, rows, layout), ceil_div(rows.length, layout.segment)
    row_blocks = ceil_div(rows.rows, share)
    arguments = {**rows.arrays, "ROWS": rows.rows, "SHARE": share, **others}
    passes = {0: 1}  # the blocks for a row, by the number of the pass
    if segments > 1:
        widest = max((each.dtype for each in rows.arrays.values()), key=lambda each: arithmetic_type(each).size)
        arguments["PARTS"] = plan.scratch((rows.rows, segments, part_floats), arithmetic_type(widest))
        if not maps_segments:
            passes = {1: segments, 2: 1}
        elif (sharers := blocks_for_a_row(target, row_blocks, segments)) > 1:
            passes = {1: segments, 2: sharers}
    for number, across in passes.items():
        all_defines = {**defines, **layout.defines(rows)}
        plan.launch(kernel, all_defines, {**arguments, "PASS": number}, (across, row_blocks), layout.block)
