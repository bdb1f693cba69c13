"""Ops that normalise each row along the last axis."""

from collections.abc import Mapping
from typing import Any

from warpforth.ops.common.row_chunks import chunk_layout, launch_rows, row_input
from warpforth.ops.common.strided_rows import strided_rows
from warpforth.ops.definition import Op, Operands, Option, Options, number
from warpforth.ops.executor import execute
from warpforth.ops.plan import (
    FLOATS_AND_F64,
    Argument,
    ArrayRef,
    Defines,
    OpPlan,
    PlanBuilder,
    ScalarRef,
    arithmetic_type,
    require_shape,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

EPSILON = Option(number(least=0), is_scalar=True)
STATISTICS_FLOATS = 4  # for each segment of a row, as in standardizing.forth


def rmsnorm(x: Any, weight: Any = None, eps: float = 1e-5, *, out: Any = None, device: DeviceName = None) -> Any:
    """`x * weight / sqrt(mean(x**2) + eps)` over the last axis.

    `weight` may be None or of another float type, and `out` may be `x`.
    """
    return execute(RMSNORM, given(x=x, weight=weight), {"eps": eps}, out, device)


def layer_norm(
    x: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, *, out: Any = None, device: DeviceName = None
) -> Any:
    """`(x - mean) / sqrt(var + eps) * weight + bias` over the last axis, with the biased variance.

    `weight` and `bias` may be None or of other float types, and `out` may be `x`. A large mean costs no accuracy.
    """
    return execute(LAYER_NORM, given(x=x, weight=weight, bias=bias), {"eps": eps}, out, device)


def softmax(x: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`exp(x) / sum(exp(x))` over the last axis, without overflow. `out` may be `x`.

    An entry of -inf gives 0. As in PyTorch, a row with a NaN or +inf, or with only -inf, gives NaNs.
    """
    return execute(SOFTMAX, {"x": x}, {}, out, device)


def given(*, weight: Any, bias: Any = None, **inputs: Any) -> dict[str, Any]:
    """A norm's inputs, with the weight and the bias if there are any."""
    if weight is not None:
        inputs["weight"] = weight
    if bias is not None:
        inputs["bias"] = bias
    return inputs


def plan_rmsnorm(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_norm(target, operands, is_centred=False)


def plan_layer_norm(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_norm(target, operands, is_centred=True)


def _plan_norm(target: Target, operands: Operands, *, is_centred: bool) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.with_unit_stride(row_input(plan, "x"))
    columns = column_inputs(plan, operands, x)
    y = plan.strided_output(x.shape, x.dtype, may_alias=["x"])
    defines: Defines = {"T": str(x.dtype), **column_types(columns), "CENTRED": is_centred}
    for rows in strided_rows({"X": x, "Y": y}) if y.length else ():
        layout = chunk_layout(target, *rows.arrays.values(), *columns.values())
        others: dict[str, Argument] = {**columns, "EPS": ScalarRef("eps")}
        launch_rows(plan, target, "normalization/norm", rows, layout, defines, others, part_floats=STATISTICS_FLOATS)
    return plan.finish()


def plan_softmax(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.with_unit_stride(row_input(plan, "x", FLOATS_AND_F64))
    y = plan.strided_output(x.shape, x.dtype, may_alias=["x"])
    for rows in strided_rows({"X": x, "Y": y}) if y.length else ():
        layout = chunk_layout(target, *rows.arrays.values())
        keeps = not layout.fits and x.dtype == arithmetic_type(x.dtype)
        launch_rows(plan, target, "normalization/softmax", rows, layout, {**softmax_types(x), "KEEPS": keeps}, {})
    return plan.finish()


def column_inputs(plan: PlanBuilder, operands: Operands, x: ArrayRef) -> dict[str, ArrayRef]:
    """Takes the weight and the bias, if there are any, by their params' names."""
    columns = {name.upper(): plan.input(name) for name in ("weight", "bias") if name in operands}
    for array in columns.values():
        require_shape(array, x.shape[-1:], "one for each column of `x`")
    return columns


def column_types(columns: Mapping[str, ArrayRef]) -> dict[str, str]:
    """The defines for the types of the weight and the bias."""
    return {f"T{name[0]}": str(array.dtype) for name, array in columns.items()}


def softmax_types(x: ArrayRef) -> Defines:
    return {"T": str(x.dtype), "WIDE": str(arithmetic_type(x.dtype))}


RMSNORM = Op("rmsnorm", plan_rmsnorm, ("x", "weight"), {"eps": EPSILON})
LAYER_NORM = Op("layer_norm", plan_layer_norm, ("x", "weight", "bias"), {"eps": EPSILON})
SOFTMAX = Op("softmax", plan_softmax, ("x",))
