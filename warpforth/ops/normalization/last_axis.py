"""Ops that normalise each row along the last axis."""

from collections.abc import Mapping
from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common.row_chunks import chunk_layout, launch_rows, row_input
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.common.thread_groups import RowLayout
from warpforth.ops.definition import Op, Operands, Option, Options, number
from warpforth.ops.executor import execute
from warpforth.ops.plan import (
    FLOATS_AND_F64,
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
_MOST_THREADS = 512  # for a row, which with 32 items each leaves room for a second block
_LONGEST_HELD = 32 * _MOST_THREADS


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
        layout = _norm_layout(target, rows, *columns.values())
        launch_rows(plan, "normalization/norm", rows, layout, defines, {**columns, "EPS": ScalarRef("eps")})
    return plan.finish()


def plan_softmax(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.with_unit_stride(row_input(plan, "x", FLOATS_AND_F64))
    y = plan.strided_output(x.shape, x.dtype, may_alias=["x"])
    for rows in strided_rows({"X": x, "Y": y}) if y.length else ():
        layout = softmax_layout(target, rows, _items(rows))
        launch_rows(plan, "normalization/softmax", rows, layout, softmax_types(x), {})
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


def row_layout(
    target: Target, rows: Rows, *columns: ArrayRef, items: int, most_threads: int = _MOST_THREADS
) -> RowLayout:
    """The layout in which a thread group takes a whole row of each array."""
    arrays = *rows.arrays.values(), *columns
    return chunk_layout(target, rows, rows.length, *arrays, items=items, most_threads=most_threads)


def softmax_types(x: ArrayRef) -> Defines:
    return {"T": str(x.dtype), "WIDE": str(arithmetic_type(x.dtype))}


def softmax_layout(target: Target, rows: Rows, items: int) -> RowLayout:
    """The layout for softmax and its backward pass. Narrow accesses to a long row need too many registers for 32."""
    if next(iter(rows.arrays.values())).dtype == dtypes.F64:  # an item takes two registers
        return row_layout(target, rows, items=items // 2)
    if rows.length > _LONGEST_HELD and not has_wide_rows(rows):
        return row_layout(target, rows, items=16, most_threads=2 * _MOST_THREADS)
    return row_layout(target, rows, items=items)


def has_wide_rows(rows: Rows) -> bool:
    """Whether the rows' length allows the widest accesses. Their alignment may not change a layout, and so a bit."""
    return rows.length * next(iter(rows.arrays.values())).itemsize % limits.WIDEST_ACCESS == 0


def _items(rows: Rows) -> int:
    """A thread holds 64 bytes of a row, which keeps a GPU's memory busy, unless the row is short or needs more."""
    return 32 if rows.length > (512 if rows.arrays["X"].itemsize == 2 else _LONGEST_HELD // 2) else 16


def _norm_layout(target: Target, rows: Rows, *columns: ArrayRef) -> RowLayout:
    if rows.length > _LONGEST_HELD:  # the loops over its chunks would spill with more items or threads
        return row_layout(target, rows, *columns, items=16, most_threads=768)
    return row_layout(target, rows, *columns, items=_items(rows))


RMSNORM = Op("rmsnorm", plan_rmsnorm, ("x", "weight"), {"eps": EPSILON})
LAYER_NORM = Op("layer_norm", plan_layer_norm, ("x", "weight", "bias"), {"eps": EPSILON})
SOFTMAX = Op("softmax", plan_softmax, ("x",))
