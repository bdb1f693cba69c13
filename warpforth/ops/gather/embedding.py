"""Rows of a table, by their numbers."""

from typing import Any

from warpforth import dtypes
from warpforth.ops.common import ggml
from warpforth.ops.operation import FLOATS, INTEGERS, Operation, kernel
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced


@untraced
def embedding(
    table: Any, indices: Any, format: str | None = None, *, out: Any = None, device: DeviceName = None
) -> Any:
    """`table[indices]` in f32, for `[M]` integers. `table` is `[V, K]`, or with a `format` as for `quantized_matvec`.

    An index outside the table is an `ArgumentError`, or, if it is on a GPU, the fault `assertion`.
    """
    operation = Operation("embedding", device, out)
    chosen = operation.input("indices", indices, INTEGERS, [1])
    if format is None:
        rows = operation.input("table", table, FLOATS, [2])
        width = rows.shape[1]
        lookup = kernel("embedding", T=str(rows.dtype), TI=str(chosen.dtype))
    else:
        block = ggml.format_named(operation, format)
        rows = operation.input("table", table, [dtypes.U8], [2], block.alignment)
        blocks, rest = divmod(rows.shape[1], block.size)
        if rest:
            raise operation.error("table", f"has rows of {rows.shape[1]} bytes, but a {format} block has {block.size}")
        width = blocks * block.weights
        lookup = kernel("quantized-embedding", DECODE=format, TI=str(chosen.dtype))
    operation.require_range("indices", chosen, rows.shape[0], f"`table` has {rows.shape[0]:,} rows")
    result = operation.output((chosen.length, width), dtypes.F32)
    if result.length:
        operation.launch(lookup, {"TABLE": rows, "INDICES": chosen, "Y": result})
    return operation.result
