"""Batch normalisation."""

import math
from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common.sizing import MOST_BLOCKS_ALONG_Y, PLENTY_OF_BLOCKS, ceil_div, power_of_two, vector_width
from warpforth.ops.common.thread_groups import stream, teams_in_block
from warpforth.ops.normalization.last_axis import epsilon
from warpforth.ops.operation import Operation, kernel, reshaped
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

_GPU_THREADS = 1024 * PLENTY_OF_BLOCKS
_CPU_THREADS = 512
# The packs for one thread: enough to repay the team's sums, and few enough to share out the work.
_SHORTEST_RUN, _LONGEST_RUN = 8, 1024
_FIELDS = 5  # of a part's moments


@untraced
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
    operation = Operation("batch_norm", device, out)
    source = operation.input("x", x, ranks=range(2, 65))
    if (mean is None) != (var is None):
        missing, given = ("mean", "var") if mean is None else ("var", "mean")
        raise operation.error(missing, f"is needed, as `{given}` is given")
    samples, channels, length = *source.shape[:2], math.prod(source.shape[2:])

    def per_channel(name: str, value: object) -> ArrayRecord:
        record = operation.input(name, value)
        operation.require_shape(name, record, [channels], "one for each channel of `x`")
        return record

    arrays = {"WEIGHT": per_channel("weight", weight), "BIAS": per_channel("bias", bias)}
    if mean is not None:
        arrays |= {"MEAN": per_channel("mean", mean), "VARIANCE": per_channel("var", var)}
        arrays["GAINS"] = arrays["RESIDUE"] = arrays["MEAN"]  # never read
    eps = epsilon(operation, eps)
    y = operation.output(source.shape, source.dtype, may_be=["x"])
    defines, grid, block = stream(operation, samples * channels, length, source, y)
    if y.length:
        if mean is None:
            arrays |= _statistics(operation, source, samples, channels, length, eps)
            eps = 0.0  # the variance has it
        types = {f"T{name[0]}": str(arrays[name].dtype) for name in ("WEIGHT", "BIAS", "MEAN", "VARIANCE")}
        args = {"X": source, "Y": y, **arrays, "ROWS": samples * channels, "N": length, "EPS": eps}
        compiled = kernel("batch-norm", T=str(y.dtype), **types, **defines, REFINED=mean is None)
        operation.launch(compiled, args, grid, block)
    return operation.result


def _statistics(
    operation: Operation, x: ArrayRecord, samples: int, channels: int, length: int, eps: float
) -> dict[str, ArrayRecord]:
    width = vector_width(length, x) if operation.gpu else 1
    team = min(power_of_two(length // width), limits.WARP)
    stretches = ceil_div(length, team * width)
    steps = samples * stretches
    parts = ceil_div(_GPU_THREADS if operation.gpu else _CPU_THREADS, channels * team)
    parts = max(min(parts, steps // _SHORTEST_RUN), ceil_div(steps, _LONGEST_RUN))
    # Cutting the rows first leaves each thread many samples, whose loads overlap.
    cuts = min(parts, stretches, MOST_BLOCKS_ALONG_Y)
    groups = min(ceil_div(parts, cuts), samples)

    moments = operation.scratch((channels, groups, cuts, _FIELDS), dtypes.F32)
    operation.launch(
        kernel("batch-moments", T=str(x.dtype), TEAM=team, TEAMS=teams_in_block(team), WIDTH=width),
        {"X": x, "MOMENTS": moments, "SAMPLES": samples, "N": length, "EPS": eps},
    )
    found = {name: operation.scratch([channels], dtypes.F32) for name in ("GAINS", "MEAN", "RESIDUE", "VARIANCE")}
    operation.launch(
        kernel("batch-statistics"),
        {"MOMENTS": reshaped(moments, channels, groups * cuts, _FIELDS), **found, "EPS": eps},
    )
    return found
