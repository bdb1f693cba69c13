"""Plans the launches that find each channel's statistics: one for the moments of its parts, and one to join them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.ops.common.axis_order import axes_by_stride, slabs
from warpforth.ops.common.size_classes import widest_or_one
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps, most_blocks_along_y, power_of_two
from warpforth.ops.common.strided_rows import Rows
from warpforth.ops.plan import Argument, ArrayRef, PlanBuilder, ScalarRef
from warpforth.target import Target

# On a GPU.
_THREADS = 128
# The loads for one thread: enough to repay its group's sums, and few enough to share out the work.
_FEWEST_LOADS, _MOST_LOADS = 8, 1024
_THREADS_FOR_A_MULTIPROCESSOR = 1024  # few enough to be resident together
_LOADS_IN_FLIGHT = 4
_FEW_CHANNELS = 8
_PARTS_FOR_A_THREAD, _LARGEST_GROUP = 4, 512  # when they are joined

# Where a warp is a vector.
_BLOCK_ELEMENTS = 2**15
_SAMPLES_IN_THE_CACHE = 64  # whose lines one channel leaves for the next
_LANES = 16


class _Division(NamedTuple):
    """How one launch divides each channel into parts."""

    defines: dict[str, int]
    arguments: dict[str, Argument]
    splits: tuple[int, int]  # of the samples, and of each row
    block: tuple[int, int] | None = None


def plan_statistics(plan: PlanBuilder, target: Target, x: ArrayRef, weight: ArrayRef, bias: ArrayRef) -> list[ArrayRef]:
    """Adds the launches that find each channel's gain, mean, residue, scale and shift, and returns their arrays."""
    channels = x.shape[1]
    # The axes that lie within a channel's stride make the rows, and the others the samples.
    order = [axis for axis in axes_by_stride(x) if x.shape[axis] > 1 or axis == 1]
    pieces = list(slabs({"X": x.transposed(*order)}, order.index(1)))
    if is_vector := has_vector_warps(target):
        moments = _add_moments(plan, [_divide_for_vectors(each) for each in pieces], x, is_wide=True)
        given, absent, block = "WIDE-MOMENTS", "MOMENTS?", (1, limits.WARP)
    else:
        moments = _add_moments(plan, [_divide(target, each) for each in pieces], x, is_wide=False)
        size = min(power_of_two(moments.shape[1] // _PARTS_FOR_A_THREAD), _LARGEST_GROUP)
        given, absent, block = "MOMENTS", "WIDE-MOMENTS?", (size, _THREADS // size if size <= limits.WARP else 1)
    statistics = {name: plan.scratch([channels], dtypes.F32) for name in ("GAINS", "MEAN", "RESIDUE", "SCALE", "SHIFT")}
    plan.launch(
        "normalization/batch-statistics",
        {"T": str(weight.dtype), "TB": str(bias.dtype), "GROUPED": not is_vector, absent: False},
        {given: moments, "WEIGHT": weight, "BIAS": bias, **statistics, "EPS": ScalarRef("eps")},
        block=block,
    )
    return [*statistics.values()]


def _add_moments(plan: PlanBuilder, divisions: Sequence[_Division], x: ArrayRef, *, is_wide: bool) -> ArrayRef:
    """Adds a launch for each piece of `x`, and returns the moments of all their parts, which lie along axis 1."""
    channels, parts = x.shape[1], sum(math.prod(each.splits) for each in divisions)
    kernel = "normalization/batch-moments-f64" if is_wide else "normalization/batch-moments"
    (before, after), dtype = ((3, channels), dtypes.F64) if is_wide else ((channels, 5), dtypes.F32)
    moments, first = plan.scratch((before, parts, after), dtype), 0
    for defines, arguments, splits, block in divisions:
        end = first + math.prod(splits)
        own, first = moments.sliced(1, first, end).reshaped(before, *splits, after), end
        plan.launch(kernel, {"T": str(x.dtype), **defines}, {**arguments, "MOMENTS": own}, block=block)
    return moments


def _divide_for_vectors(piece: Rows) -> _Division:
    x = piece.arrays["X"]
    channels, length = x.shape[-2:]
    breadth = max(min(length, _BLOCK_ELEMENTS), length // _BLOCK_ELEMENTS)
    samples = max(_SAMPLES_IN_THE_CACHE, _BLOCK_ELEMENTS // (channels * max(length, 8)))
    samples = min(samples, ceil_div(_BLOCK_ELEMENTS, breadth), piece.rows)
    share = ceil_div(_BLOCK_ELEMENTS, samples * breadth)
    if by_columns := length == 1:
        x, share = x.transposed(), ceil_div(share, _LANES) * _LANES
    return _Division(
        {"AXES": piece.axes, "BY-COLUMNS": by_columns, "THREADS": _LANES},
        {"X": x, "SAMPLES": samples, "BREADTH": breadth, "SHARE": share},
        (ceil_div(piece.rows, samples), ceil_div(length, breadth)),
    )


def _divide(target: Target, piece: Rows) -> _Division:
    x, samples = piece.arrays["X"], piece.rows
    channels, length = x.shape[-2:]
    if length == 1 and channels <= _FEW_CHANNELS:
        # A group then shares the samples, or else each thread would leave a part, for too few blocks to join.
        x, samples, length = x.transposed(5, 0, 1, 2, 4, 3), samples // x.shape[3], x.shape[3]
    width = widest_or_one(length, x)
    group_size = min(power_of_two(length // width), limits.WARP)
    chunks = ceil_div(length, group_size * width)
    loads, threads = samples * chunks, _THREADS_FOR_A_MULTIPROCESSOR * blocks_per_wave(target)
    parts = max(min(threads // (channels * group_size), loads // _FEWEST_LOADS), ceil_div(loads, _MOST_LOADS))
    # Dividing the samples first gives the parts equal work, whatever a row's length, and reads memory in order.
    sample_splits = min(parts, samples)
    row_splits = min(ceil_div(parts, sample_splits), chunks, most_blocks_along_y(target))
    along_rows = _useful_share(ceil_div(chunks, row_splits)) > _useful_share(ceil_div(samples, sample_splits))
    return _Division(
        {"AXES": piece.axes, "WIDTH": width, "PACKS": _LOADS_IN_FLIGHT},
        {"X": x, "ALONG-ROWS": along_rows, "EPS": ScalarRef("eps")},
        (sample_splits, row_splits),
        (group_size, _THREADS // group_size),
    )


def _useful_share(loads: int) -> float:
    """Of the loads that a thread makes, if it has this many to make and always makes several at once."""
    return loads / (ceil_div(loads, _LOADS_IN_FLIGHT) * _LOADS_IN_FLIGHT)
