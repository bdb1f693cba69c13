"""The product of a sparse matrix and a vector."""

from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common.sizing import blocks_to_saturate, ceil_div, has_vector_warps
from warpforth.ops.definition import CAN_WAIT, Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.plan import (
    FLOATS_AND_F64,
    Argument,
    BadArgumentError,
    Defines,
    KernelCheck,
    OpPlan,
    PlanBuilder,
    arithmetic_type,
    require_shape,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_INDEX_TYPES = (dtypes.I32, dtypes.I64)
_GROUP_SIZES = (2, 8, 32)
_BLOCK = 256
_TINY_ROW = 4
_RUN = 4096  # the rows and entries that one thread takes in turn
_SHORTEST_SEGMENT = 8192


def spmv(indptr: Any, indices: Any, data: Any, x: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """A matrix in compressed sparse rows, times the vector `x`.

    Row `r` has the values `data[indptr[r]:indptr[r + 1]]`, in the columns at the same places in `indices`. Those may
    repeat, and be in any order. `indptr` and `indices` are each i32 or i64, and `x` has the type of `data`.

    The kernel checks the matrix as it reads it, so on a GPU the call waits for it. A malformed one raises
    `ArgumentError`, and leaves `out` undefined. Inside a recording or a graph capture nothing waits, and a malformed
    matrix is the fault `assertion`.
    """
    return execute(SPMV, {"x": x, "data": data, "indptr": indptr, "indices": indices}, {}, out, device)


def plan_spmv(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    data = plan.strided_input("data", FLOATS_AND_F64, (1,))
    x = plan.strided_input("x", [data.dtype], (1,))
    indptr = plan.strided_input("indptr", _INDEX_TYPES, (1,))
    indices = plan.strided_input("indices", _INDEX_TYPES, (1,))
    require_shape(indices, data.shape, "like `data`")
    if not indptr.length:
        raise BadArgumentError("indptr", "is empty, but needs an element more than the matrix has rows")
    for array in indptr, data, x:
        if array.length > limits.DIMENSION:
            raise BadArgumentError(array.name, f"has {array.length:,} elements, but the most is {limits.DIMENSION:,}")
    rows = indptr.length - 1
    y = plan.strided_output((rows,), x.dtype)
    if options[CAN_WAIT]:
        errors = plan.errors(
            KernelCheck(
                "indptr", f"it must start at 0, never decrease, and end at {data.length:,}, the length of `data`"
            ),
            KernelCheck("indices", f"a column must be at least 0 and less than {x.length:,}, the length of `x`"),
        )
    else:
        errors = plan.unused(dtypes.I32)
    wide, segment = (
        arithmetic_type(x.dtype),
        max(ceil_div(data.length, 2 * blocks_to_saturate(target)), _SHORTEST_SEGMENT),
    )
    # Unless columns repeat, no row is longer than `x`.
    has_parts = not has_vector_warps(target) and rows > 0 and min(data.length, x.length) > segment
    if has_vector_warps(target):
        parts = plan.unused(wide).reshaped(0, 2)
    else:  # where an empty array would cost the kernel its 32-bit indices
        segment = segment if has_parts else max(data.length, 1)
        parts = plan.scratch((max(ceil_div(data.length, segment), 1), 2), wide)
    types = {"T": str(x.dtype), "SUM": str(wide), "OFFSET": str(indptr.dtype), "COLUMN": str(indices.dtype)}
    defines: Defines = {**types, "ASSERTS": not options[CAN_WAIT]}
    arguments: dict[str, Argument] = {"INDPTR": indptr, "INDICES": indices, "DATA": data, "X": x, "Y": y}
    run = _RUN * rows // (rows + data.length + 1) + 1
    arguments |= {"ERRORS": errors, "PARTS": parts, "SEGMENT": segment, "RUN": run}
    if has_parts:
        plan.launch("sparse/spmv", {**defines, "MAKES-PARTS": True}, arguments)
    plan.launch("sparse/spmv", {**defines, **_division(target, rows, data.length)}, arguments)
    return plan.finish()


def _division(target: Target, rows: int, entries: int) -> Defines:
    """How the rows are divided among threads, which follows from their mean length."""
    if has_vector_warps(target):
        are_tiny = rows <= 4 * entries <= 3 * _TINY_ROW * rows  # most rows, and yet not nearly all are empty
        return {"SERIAL": True, "TINY": _TINY_ROW if are_tiny else 0}
    return {"GROUP-SIZE": _group_size(target, rows, entries)}


def _group_size(target: Target, rows: int, entries: int) -> int:
    """The most threads that an average row keeps busy: a whole block only if warps would be too few."""
    has_few_rows = rows * limits.WARP < blocks_to_saturate(target) * _BLOCK
    sizes = (*_GROUP_SIZES, _BLOCK) if has_few_rows else _GROUP_SIZES
    return max((size for size in sizes if size * rows <= entries), default=sizes[0])


SPMV = Op("spmv", plan_spmv, ("x", "data", "indptr", "indices"), needs_to_wait=True)
