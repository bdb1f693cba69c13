"""Sums, extremes and the indices of maxima, along an axis or over a whole array."""

from collections.abc import Callable
from typing import Any, NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.common.axis_order import axes_by_stride
from warpforth.ops.definition import Op, Operands, Option, Options, any_integer, choice, require_integer
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS_AND_F64, INTEGERS, ArrayRef, BadArgumentError, Defines, OpPlan, PlanBuilder
from warpforth.ops.reductions.stages import Folder, Partials
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.views import layouts
from warpforth.target import Target


class _Fold(NamedTuple):
    """The Forth for one kind of reduction."""

    word: str
    float_identity: str
    integer_identity: Callable[[range], int]  # of the type's values, so that a narrow type takes narrow lanes


_MAXIMUM = _Fold("ANYMAX", "FINF FNEGATE", lambda values: values[0])
_FOLDS = {
    "sum": _Fold("ANY+", "0.0", lambda _: 0),
    "max": _MAXIMUM,
    "min": _Fold("ANYMIN", "FINF", lambda values: values[-1]),
    "argmax": _MAXIMUM,
}
_LONG_ROW = 1024  # enough to keep a thread group busy


def reduce(x: Any, op: str, axis: int | None = None, *, out: Any = None, device: DeviceName = None) -> Any:
    """The `"sum"`, `"max"`, `"min"` or `"argmax"` along `axis`, or of all of `x` as an array with no dimensions.

    `x` holds floats or integers. The result has its type, except that `argmax` and a sum of integers, which wraps,
    are int64. As in NumPy a NaN wins, `argmax` gives the first of equals, and only a sum may be of nothing.
    No atomics are used, so a call always gives the same bits.
    """
    return execute(REDUCE, {"x": x}, {"op": op, "axis": axis}, out, device)


def plan_reduce(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x, op = plan.strided_input("x", FLOATS_AND_F64 + INTEGERS), options["op"]
    axis = _checked_axis(x.shape, options["axis"])
    if op != "sum" and not (x.length if axis is None else x.shape[axis]):
        raise BadArgumentError("x", f"has the shape {x.shape}, so there is nothing to take the {op} of")
    is_float, is_argmax = x.dtype in FLOATS_AND_F64, op == "argmax"
    shape = () if axis is None else x.shape[:axis] + x.shape[axis + 1 :]
    result = plan.strided_output(shape, dtypes.I64 if is_argmax or (op == "sum" and not is_float) else x.dtype)
    if not result.length:
        return plan.finish()
    folder = Folder(plan, target, _hooks(op, x.dtype), x.dtype, op=op)
    if axis is None:
        folder.fold(_as_one_row(folder, x, keeps_order=is_argmax), 0, result.reshaped(1))
    else:
        # The axes are taken as they lie in memory, so the threads of a warp read neighbours whichever is folded.
        order = [each for each in axes_by_stride(x) if x.shape[each] != 1 or each == axis]
        result = result.reshaped(*shape[:axis], 1, *shape[axis:])
        folder.fold(Partials(x.transposed(*order)), order.index(axis), result.transposed(*order))
    return plan.finish()


def _checked_axis(shape: tuple[int, ...], axis: object) -> int | None:
    if axis is None:
        return None
    if not shape:
        raise BadArgumentError("axis", "must be None, as `x` has no dimensions")
    return require_integer("axis", axis, -len(shape), len(shape) - 1) % len(shape)


def _as_one_row(folder: Folder, x: ArrayRef, *, keeps_order: bool) -> Partials:
    """All of `x` along one axis. If its axes do not merge, one of them is folded first."""
    if x.strides and not keeps_order:
        x = x.transposed(*axes_by_stride(x))
    if x.can_be_reshaped(x.length):
        return Partials(x.reshaped(x.length))
    shape = [extent for extent, _ in layouts.merged(x.shape, x.byte_strides)]
    axis = len(shape) - 1 if keeps_order or shape[-1] >= _LONG_ROW else shape.index(max(shape))
    values, found, *_ = folder.stage(Partials(x.reshaped(*shape)), axis)
    flat = values.reshaped(values.length)
    return Partials(flat, found and found.reshaped(found.length), run=values.shape[-1], run_length=shape[-1])


def _hooks(op: str, dtype: DType | str) -> Defines:
    fold, is_float = _FOLDS[op], dtype in FLOATS_AND_F64
    assert isinstance(dtype, DType)
    return {
        "FOLD": fold.word,
        "IDENTITY": fold.float_identity if is_float else str(fold.integer_identity(dtype.integers)),
        "BEATS": "FLOAT-BEATS" if is_float else ">",
        "CARRY-FOLD": "CARRY" if is_float and op == "sum" else "( total part -- total part )",
    }


REDUCE = Op(
    "reduce",
    plan_reduce,
    ("x",),
    {"op": Option(choice(_FOLDS, '"sum", "max", "min" or "argmax"')), "axis": Option(any_integer, may_be_none=True)},
)
