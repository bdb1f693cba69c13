"""Batch normalisation."""

import math
from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common.sizing import (
    blocks_to_saturate,
    ceil_div,
    has_vector_warps,
    most_blocks_along_y,
    power_of_two,
    vector_width,
)
from warpforth.ops.common.thread_groups import (
    groups_in_block,
    pointwise_layout,
)
from warpforth.ops.definition import (
    Op,
    Operands,
    Options,
)
from warpforth.ops.executor import execute
from warpforth.ops.normalization.last_axis import EPSILON
from warpforth.ops.plan import (
    ArrayRef,
    BadArgumentError,
    OpPlan,
    PlanBuilder,
    ScalarRef,
    require_shape,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_THREADS_FOR_VECTOR_WARPS = 512
# The loads for one thread: enough to repay its group's sums, and few enough to share out the work.
_FEWEST_LOADS, _MOST_LOADS = 8, 1024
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
    x = plan.input("x", ranks=range(2, 65))
    has_statistics = "mean" in operands
    if has_statistics != ("var" in operands):
        missing, given = ("var", "mean") if has_statistics else ("mean", "var")
        raise BadArgumentError(missing, f"is needed, as `{given}` is given")
    samples, channels, length = *x.shape[:2], math.prod(x.shape[2:])

    def per_channel(name: str) -> ArrayRef:
        array = plan.input(name)
        require_shape(array, [channels], "one for each channel of `x`")
        return array

    arrays = {"WEIGHT": per_channel("weight"), "BIAS": per_channel("bias")}
    if has_statistics:
        arrays |= {"MEAN": per_channel("mean"), "VARIANCE": per_channel("var")}
        arrays["GAINS"] = arrays["RESIDUE"] = arrays["MEAN"]  # never read
    y = plan.output(x.shape, x.dtype, may_alias=["x"])
    if y.length:
        if not has_statistics:
            arrays |= _plan_statistics(plan, target, x.reshaped(samples, channels, length))
        eps = ScalarRef("eps") if has_statistics else 0.0  # a computed variance includes eps
        layout = pointwise_layout(target, samples * channels, length, x, y)
        types = {f"T{name[0]}": str(arrays[name].dtype) for name in ("WEIGHT", "BIAS", "MEAN", "VARIANCE")}
        plan.launch(
            "normalization/batch-norm",
            {"T": str(y.dtype), **types, **layout.defines, "REFINED": not has_statistics},
            {"X": x, "Y": y, **arrays, "ROWS": samples * channels, "N": length, "EPS": eps},
            layout.grid,
            layout.block,
        )
    return plan.finish()


def _plan_statistics(plan: PlanBuilder, target: Target, x: ArrayRef) -> dict[str, ArrayRef]:
    """Adds the two launches that find each channel's statistics, and returns the arrays that will hold them."""
    samples, channels, length = x.shape
    if has_vector_warps(target):
        width, threads = 1, _THREADS_FOR_VECTOR_WARPS
    else:
        width, threads = vector_width(length, x), 1024 * blocks_to_saturate(target)
    group_size = min(power_of_two(length // width), limits.WARP)
    chunks = ceil_div(length, group_size * width)
    loads = samples * chunks
    parts = max(min(ceil_div(threads, channels * group_size), loads // _FEWEST_LOADS), ceil_div(loads, _MOST_LOADS))
    # Splitting the rows first leaves each thread many samples, whose loads overlap.
    row_splits = min(parts, chunks, most_blocks_along_y(target))
    sample_splits = min(ceil_div(parts, row_splits), samples)

    moments = plan.scratch((channels, sample_splits, row_splits, _FIELDS), dtypes.F32)
    plan.launch(
        "normalization/batch-moments",
        {"T": str(x.dtype), "GROUP-SIZE": group_size, "GROUPS": groups_in_block(group_size), "WIDTH": width},
        {"X": x, "MOMENTS": moments, "SAMPLES": samples, "N": length, "EPS": ScalarRef("eps")},
    )
    statistics = {name: plan.scratch([channels], dtypes.F32) for name in ("GAINS", "MEAN", "RESIDUE", "VARIANCE")}
    moments = moments.reshaped(channels, sample_splits * row_splits, _FIELDS)
    plan.launch("normalization/batch-statistics", {}, {"MOMENTS": moments, **statistics, "EPS": ScalarRef("eps")})
    return statistics


BATCH_NORM = Op("batch_norm", plan_batch_norm, ("x", "weight", "bias", "mean", "var"), {"eps": EPSILON})
