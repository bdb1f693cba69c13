"""Rows of a table, by their numbers."""

from typing import Any

import numpy as np

from warpforth import dtypes
from warpforth.ops import ggml
from warpforth.ops.operation import FLOATS, INTEGERS, Operation, kernel
from warpforth.runtime.arrays import HOST, ArrayRecord
from warpforth.runtime.arrays.ndarray import numpy_type
from warpforth.runtime.host_memory import bytes_at
from warpforth.runtime.records import DeviceName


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
    result = operation.output((chosen.length, width), dtypes.F32)
    if chosen.length and chosen.device == HOST:
        _check_range(operation, chosen, rows.shape[0])
    if result.length:
        operation.launch(lookup, {"TABLE": rows, "INDICES": chosen, "Y": result})
    return operation.result


def _check_range(operation: Operation, indices: ArrayRecord, entries: int) -> None:
    """The kernel checks too, but a GPU does not survive a failed assertion."""
    dtype = numpy_type(indices.dtype)
    numbers = bytes_at(indices.address, indices.length * dtype.itemsize).view(dtype)
    for position in np.flatnonzero((numbers < 0) | (numbers >= entries))[:1]:
        raise operation.error(
            "indices", f"has {numbers[position]:,} at position {position:,}, but `table` has {entries:,} rows"
        )
