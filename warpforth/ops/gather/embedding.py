"""Rows of a table, picked by their indices."""

from typing import Any

from warpforth import dtypes
from warpforth.ops.common import ggml
from warpforth.ops.definition import (
    Op,
    Operands,
    Option,
    Options,
)
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS, INTEGERS, BadArgumentError, OpPlan, PlanBuilder
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target


def embedding(
    table: Any, indices: Any, format: str | None = None, *, out: Any = None, device: DeviceName = None
) -> Any:
    """`table[indices]` in f32, for `[M]` integers. `table` is `[V, K]`, or with a `format` as for `quantized_matvec`.

    An index outside the table is an `ArgumentError`, or, if it is on a GPU, the fault `assertion`.
    """
    return execute(EMBEDDING, {"indices": indices, "table": table}, {"format": format}, out, device)


def plan_embedding(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    indices = plan.input("indices", INTEGERS, [1])
    if (format := options["format"]) is None:
        table = plan.input("table", FLOATS, [2])
        width = table.shape[1]
        kernel, defines = "gather/embedding", {"T": str(table.dtype)}
    else:
        block = ggml.FORMATS[format]
        table = plan.input("table", [dtypes.U8], [2], block.alignment)
        blocks, rest = divmod(table.shape[1], block.size)
        if rest:
            raise BadArgumentError(
                "table", f"has rows of {table.shape[1]} bytes, but a {format} block has {block.size}"
            )
        width = blocks * block.weights
        kernel, defines = "gather/quantized-embedding", {"DECODE": format}
    plan.require_below("indices", table.shape[0], f"`table` has {table.shape[0]:,} rows")
    y = plan.output((indices.length, width), dtypes.F32)
    if y.length:
        plan.launch(kernel, {**defines, "TI": str(indices.dtype)}, {"TABLE": table, "INDICES": indices, "Y": y})
    return plan.finish()


EMBEDDING = Op(
    "embedding", plan_embedding, ("indices", "table"), {"format": Option(ggml.format_name, may_be_none=True)}
)
