"""Products with sparse matrices."""

from typing import Any

import numpy as np

from warpforth import dtypes, limits
from warpforth.ops.operation import Operation, kernel
from warpforth.runtime.launch import recording
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

_INDICES = (dtypes.I32, dtypes.I64)
_TEAMS = (2, 8, 32)
_NO_FAULT = limits.DIMENSION


@untraced
def spmv(indptr: Any, indices: Any, data: Any, x: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """A matrix in compressed sparse rows, times the vector `x`.

    Row `r` has the values `data[indptr[r]:indptr[r + 1]]`, in the columns at the same places in `indices`. Those may
    repeat, and be in any order. `indptr` and `indices` are each i32 or i64, and `data` has the type of `x`.

    The kernel checks the matrix as it reads it, so on a GPU the call waits for it. A malformed one raises
    `ArgumentError`, and leaves `out` undefined. In a replay it is the fault `assertion`.
    """
    operation = Operation("spmv", device, out)
    vector = operation.input("x", x, ranks=(1,))
    values = operation.input("data", data, [vector.dtype], (1,))
    offsets = operation.input("indptr", indptr, _INDICES, (1,))
    columns = operation.input("indices", indices, _INDICES, (1,))
    operation.require_shape("indices", columns, values.shape, "like `data`")
    if not offsets.length:
        raise operation.error("indptr", "is empty, but needs an element more than the matrix has rows")
    for name, array in ("indptr", offsets), ("data", values), ("x", vector):
        if array.length > limits.DIMENSION:
            raise operation.error(name, f"has {array.length:,} elements, but the most is {limits.DIMENSION:,}")
    rows = offsets.length - 1
    result = operation.output((rows,), vector.dtype)
    # The widest team that an average row keeps busy.
    team = max(each for each in _TEAMS if each * rows <= values.length or each == _TEAMS[0])
    # It is on the host, so the launch brings it back.
    faults = np.full(2, _NO_FAULT, np.int32)
    operation.launch(
        kernel("spmv", T=str(vector.dtype), OFFSET=str(offsets.dtype), COLUMN=str(columns.dtype), TEAM=team),
        {"INDPTR": offsets, "INDICES": columns, "DATA": values, "X": vector, "Y": result, "FAULTS": faults},
    )
    wrong_offset, wrong_column = faults.tolist()
    if recording.is_recording() and wrong_offset == wrong_column == _NO_FAULT:
        kernel("spmv-verdict").launch({"FAULTS": faults}, device="cpu")
    if wrong_offset != _NO_FAULT:
        rule = f"start at 0, never decrease, and end at {values.length:,}, the length of `data`"
        raise operation.error("indptr", f"is wrong at position {wrong_offset:,}: it must {rule}")
    if wrong_column != _NO_FAULT:
        rule = f"be at least 0 and less than {vector.length:,}, the length of `x`"
        raise operation.error("indices", f"is wrong at position {wrong_column:,}: a column must {rule}")
    return operation.result
