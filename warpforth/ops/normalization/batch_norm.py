"""Batch normalisation."""

from typing import Any

from warpforth.ops.definition import Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.normalization.batch_statistics import plan_statistics
from warpforth.ops.normalization.last_axis import EPSILON
from warpforth.ops.plan import ArrayRef, BadArgumentError, OpPlan, PlanBuilder, ScalarRef, require_shape
from warpforth.ops.pointwise.mapping import map_elements
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target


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
        map_elements(plan, target, "NORMALIZED", [x, *statistics, ScalarRef("eps"), weight, bias], y, broadcasts=True)
    else:
        statistics = along_channels(plan_statistics(plan, target, x, *per_channel))
        # The end of `x` was read last, so it is still in the cache.
        map_elements(plan, target, "RESCALED", [x, *statistics], y, backwards=True, broadcasts=True)
    return plan.finish()


BATCH_NORM = Op("batch_norm", plan_batch_norm, ("x", "weight", "bias", "mean", "var"), {"eps": EPSILON})
