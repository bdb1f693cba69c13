"""The product of a sparse matrix and a vector."""

from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common.sizing import has_vector_warps
from warpforth.ops.definition import CAN_WAIT, Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS_AND_F64, BadArgumentError, KernelCheck, OpPlan, PlanBuilder, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_INDEX_TYPES = (dtypes.I32, dtypes.I64)
_GROUP_SIZES = (2, 8, 32)
_SHORT_RUN, _LONG_RUN = 4, 128  # of rows, for one thread


def spmv(indptr: Any, indices: Any, data: Any, x: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """A matrix in compressed sparse rows, times the vector `x`.

    Row `r` has the values `data[indptr[r]:indptr[r + 1]]`, in the columns at the same places in `indices`. Those may
    repeat, and be in any order. `indptr` and `indices` are each i32 or i64, and `data` has the type of `x`.

    The kernel checks the matrix as it reads it, so on a GPU the call waits for it. A malformed one raises
    `ArgumentError`, and leaves `out` undefined. Inside a recording or a graph capture nothing waits, and a malformed
    matrix is the fault `assertion`.
    """
    return execute(SPMV, {"x": x, "data": data, "indptr": indptr, "indices": indices}, {}, out, device)


def plan_spmv(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.strided_input("x", FLOATS_AND_F64, (1,))
    data = plan.strided_input("data", [x.dtype], (1,))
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
    types = {"T": str(x.dtype), "OFFSET": str(indptr.dtype), "COLUMN": str(indices.dtype)}
    plan.launch(
        "sparse/spmv",
        {**types, **_division(target, rows, data.length), "ASSERTS": not options[CAN_WAIT]},
        {"INDPTR": indptr, "INDICES": indices, "DATA": data, "X": x, "Y": y, "ERRORS": errors},
    )
    return plan.finish()


def _division(target: Target, rows: int, entries: int) -> dict[str, int]:
    """How the rows are divided among threads, which follows from their mean length."""
    if has_vector_warps(target):
        return {"RUN": _SHORT_RUN if entries > _LONG_RUN * rows else _LONG_RUN}
    # The widest thread group that an average row keeps busy.
    return {"GROUP-SIZE": max((size for size in _GROUP_SIZES if size * rows <= entries), default=_GROUP_SIZES[0])}


SPMV = Op("spmv", plan_spmv, ("x", "data", "indptr", "indices"), needs_to_wait=True)
