"""Running sums along the last axis, and their backward pass."""

from typing import Any

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.common.row_chunks import row_input
from warpforth.ops.definition import Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS_AND_F64, ArrayRef, OpPlan, PlanBuilder
from warpforth.ops.scans.launches import scan_rows
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.views.view import COMPLEX_PARTS
from warpforth.target import Target

_RESULT_TYPES: dict[DType | str, DType | str] = {
    **{each: each for each in (*FLOATS_AND_F64, "complex64", "complex128")},
    **dict.fromkeys([dtypes.BOOL, dtypes.I8, dtypes.I16, dtypes.I32, dtypes.I64], dtypes.I64),
    **dict.fromkeys([dtypes.U8, dtypes.U16, dtypes.U32, dtypes.U64], dtypes.U64),
}


def cumsum(x: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """The running sums along the last axis, as `np.cumsum(x, axis=-1)` gives them.

    Bools and signed integers give int64, and unsigned ones uint64, which wrap. Any other result has the type of `x`.
    The order of the additions follows from the length and the type alone, so a row always gives the same bits.
    """
    return execute(CUMSUM, {"x": x}, {}, out, device)


def cumsum_backward(gradient: Any, *, device: DeviceName = None) -> Any:
    """The gradient of `x`, which is the running sums of the result's gradient from the end of each row."""
    return execute(CUMSUM_BACKWARD, {"x": gradient}, {}, None, device)


def plan_cumsum(target: Target, operands: Operands, options: Options, *, is_reversed: bool = False) -> OpPlan:
    plan = PlanBuilder(operands)
    x = row_input(plan, "x", _RESULT_TYPES)
    y = plan.strided_output(x.shape, _RESULT_TYPES[x.dtype], may_alias=["x"])
    if not x.length:
        return plan.finish()
    if is_reversed:
        x, y = _reversed(x), _reversed(y)
    if x.dtype in COMPLEX_PARTS:
        x, y = _parts_as_rows(x), _parts_as_rows(y)
    scan_rows(plan, target, x, y)
    return plan.finish()


def plan_cumsum_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    return plan_cumsum(target, operands, options, is_reversed=True)


def _reversed(array: ArrayRef) -> ArrayRef:
    *leading, stride = array.byte_strides
    return array.restrided(array.shape, (*leading, -stride), (array.shape[-1] - 1) * stride)


def _parts_as_rows(array: ArrayRef) -> ArrayRef:
    """A complex array as floats, with a row of real parts and one of imaginary parts for each of its own."""
    part, (*leading, length), (*strides, stride) = COMPLEX_PARTS[array.dtype], array.shape, array.byte_strides
    return array._replace(dtype=part).restrided((*leading, 2, length), (*strides, part.size, stride))


CUMSUM = Op("cumsum", plan_cumsum, ("x",))
CUMSUM_BACKWARD = Op("cumsum_backward", plan_cumsum_backward, ("x",))
