"""Batch normalisation."""

import math
from typing import Any, NamedTuple

from warpforth import dtypes, limits
from warpforth.ops.common.axis_order import axes_by_stride, slabs
from warpforth.ops.common.sizing import (
    blocks_per_wave,
    ceil_div,
    has_vector_warps,
    most_blocks_along_y,
    power_of_two,
    vector_width,
)
from warpforth.ops.common.strided_rows import Rows
from warpforth.ops.common.thread_groups import groups_in_block
from warpforth.ops.definition import Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.normalization.last_axis import EPSILON
from warpforth.ops.plan import ArrayRef, BadArgumentError, Defines, OpPlan, PlanBuilder, ScalarRef, require_shape
from warpforth.ops.pointwise.mapping import map_elements
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_THREADS_FOR_VECTOR_WARPS = 512
# The loads for one thread: enough to repay its group's sums, and few enough to share out the work.
_FEWEST_LOADS, _MOST_LOADS = 8, 1024
_THREADS_FOR_A_MULTIPROCESSOR = 1024  # few enough to be resident together
_LOADS_IN_FLIGHT = 4
_FIELDS = 5  # of a part's moments


def batch_norm(
    x: Any,
    weight: Any,
    bias: Any,
    mean: Any = None,
    var: Any = None,
    eps: float = 1e-5,
    *,
    out: Any = None,
    device: DeviceName = None,
) -> Any:
    """`(x - mean) / sqrt(var + eps) * weight + bias` for each channel, which is axis 1 of `x`.

    Without `mean` and `var` it uses the batch's own mean and biased variance, which are the same bits on every call
    and lose no accuracy to a large mean. The four arrays for the channels may be any float types. `out` may be `x`.
    """
    arrays = {"x": x, "weight": weight, "bias": bias}
    if mean is not None:
        arrays["mean"] = mean
    if var is not None:
        arrays["var"] = var
    return execute(BATCH_NORM, arrays, {"eps": eps}, out, device)


def plan_batch_norm(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.strided_input("x", ranks=range(2, 65))
    has_statistics = "mean" in operands
    if has_statistics != ("var" in operands):
        missing, given = ("var", "mean") if has_statistics else ("mean", "var")
        raise BadArgumentError(missing, f"is needed, as `{given}` is given")
    channels = x.shape[1]
    per_channel = [plan.strided_input(name) for name in ("weight", "bias", "mean", "var") if name in operands]
    for array in per_channel:
        require_shape(array, [channels], "one for each channel of `x`")
    y = plan.strided_output(x.shape, x.dtype, may_alias=["x"])
    if not y.length:
        return plan.finish()

    def along_channels(arrays: list[ArrayRef]) -> list[ArrayRef]:
        return [each.reshaped(channels, *[1] * (len(x.shape) - 2)) for each in arrays]

    weight, bias, *statistics = along_channels(per_channel)
    if has_statistics:
        map_elements(plan, target, "NORMALIZED", [x, *statistics, ScalarRef("eps"), weight, bias], y)
    else:
        statistics = along_channels(_plan_statistics(plan, target, x, per_channel[0]))
        # The end of `x` was read last, so it is still in the cache.
        map_elements(plan, target, "RESCALED", [x, *statistics, bias], y, backwards=True)
    return plan.finish()


class _Division(NamedTuple):
    """How one launch of batch-moments.forth divides each channel into parts."""

    defines: Defines
    splits: tuple[int, int]  # of the samples, and of each row


def _plan_statistics(plan: PlanBuilder, target: Target, x: ArrayRef, weight: ArrayRef) -> list[ArrayRef]:
    """Adds the launches that find each channel's gain, mean, residue and scale, and returns their arrays."""
    channels, eps = x.shape[1], ScalarRef("eps")
    # The axes that lie within a channel's stride make the rows, and the others the samples.
    order = [axis for axis in axes_by_stride(x) if x.shape[axis] > 1 or axis == 1]
    pieces = [(each, _divide(target, each)) for each in slabs({"X": x.transposed(*order)}, order.index(1))]
    moments, first = plan.scratch((channels, sum(math.prod(each.splits) for _, each in pieces), _FIELDS), dtypes.F32), 0
    for piece, (defines, splits) in pieces:
        end = first + math.prod(splits)
        own, first = moments.sliced(1, first, end).reshaped(channels, *splits, _FIELDS), end
        plan.launch("normalization/batch-moments", defines, {**piece.arrays, "MOMENTS": own, "EPS": eps})
    statistics = {name: plan.scratch([channels], dtypes.F32) for name in ("GAINS", "MEAN", "RESIDUE", "SCALE")}
    plan.launch(
        "normalization/batch-statistics",
        {"T": str(weight.dtype)},
        {"MOMENTS": moments, "WEIGHT": weight, **statistics, "EPS": eps},
    )
    return [*statistics.values()]


def _divide(target: Target, piece: Rows) -> _Division:
    x, samples = piece.arrays["X"], piece.rows
    channels, length = x.shape[-2:]
    if has_vector_warps(target):
        width, packs, threads = 1, 1, _THREADS_FOR_VECTOR_WARPS
    else:
        width, packs = vector_width(length, x), _LOADS_IN_FLIGHT
        threads = _THREADS_FOR_A_MULTIPROCESSOR * blocks_per_wave(target)
    group_size = min(power_of_two(length // width), limits.WARP)
    chunks = ceil_div(length, group_size * width)
    loads = samples * chunks
    parts = max(min(threads // (channels * group_size), loads // _FEWEST_LOADS), ceil_div(loads, _MOST_LOADS))
    # Dividing the samples first gives the parts equal work, whatever a row's length, and reads memory in order.
    sample_splits = min(parts, samples)
    row_splits = min(ceil_div(parts, sample_splits), chunks, most_blocks_along_y(target))
    across = min(power_of_two(chunks // row_splits), packs)
    defines: Defines = {
        "T": str(x.dtype),
        "AXES": piece.axes,
        "GROUP-SIZE": group_size,
        "GROUPS": groups_in_block(group_size),
        "WIDTH": width,
        "DOWN": packs // across,
        "ACROSS": across,
    }
    return _Division(defines, (sample_splits, row_splits))


BATCH_NORM = Op("batch_norm", plan_batch_norm, ("x", "weight", "bias", "mean", "var"), {"eps": EPSILON})
