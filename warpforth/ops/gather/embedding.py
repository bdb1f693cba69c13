"""Rows of a table, picked by their indices."""

from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common import ggml
from warpforth.ops.common.sizing import ceil_div, has_vector_warps, power_of_two, vector_width
from warpforth.ops.common.strided_rows import strided_rows
from warpforth.ops.definition import Op, Operands, Option, Options
from warpforth.ops.executor import execute
from warpforth.ops.gather.quantized_rows import add_decoding
from warpforth.ops.plan import FLOATS, INTEGERS, ArrayRef, BadArgumentError, Defines, OpPlan, PlanBuilder
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_THREADS = 256
_VECTOR_LANES = (3, 1), (7, 4), (15, 8), (63, 16)  # on the CPU, the threads for rows up to each width
_ELEMENTS_FOR_A_CORE = 8192  # in a block, which hide the cost of starting it


def embedding(
    table: Any, indices: Any, format: str | None = None, *, out: Any = None, device: DeviceName = None
) -> Any:
    """`table[indices]` in f32, for integers of any shape.

    `table` is `[V, K]`, or with a `format` as for `quantized_matvec`. An index outside it is an `ArgumentError`, or,
    if it is on a GPU, the fault `assertion`.
    """
    return execute(EMBEDDING, {"indices": indices, "table": table}, {"format": format}, out, device)


def plan_embedding(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    indices = plan.strided_input("indices", INTEGERS)
    if (format := options["format"]) is None:
        table = plan.strided_input("table", FLOATS, [2])
        width = table.shape[1]
    else:
        block = ggml.FORMATS[format]
        table = ggml.take_blocks(plan, "table", block)
        if (size := table.shape[1]) % block.size:
            raise BadArgumentError("table", f"has rows of {size} bytes, but a {format} block has {block.size}")
        width = size // block.size * block.weights
    y = plan.strided_output((*indices.shape, width), dtypes.F32)
    plan.require_below("indices", table.shape[0], f"`table` has {table.shape[0]:,} rows")
    if y.length and format is None:
        _add_copying(plan, target, table, indices, y)
    elif y.length:
        add_decoding(plan, target, format, table, indices, y)
    return plan.finish()


def _add_copying(plan: PlanBuilder, target: Target, table: ArrayRef, indices: ArrayRef, y: ArrayRef) -> None:
    width = table.shape[1]
    if has_vector_warps(target):
        lanes = next((lanes for widest, lanes in _VECTOR_LANES if width <= widest), limits.WARP)
        run, known_lanes, block, share = 1, lanes, (lanes, 1), ceil_div(_ELEMENTS_FOR_A_CORE, max(width, 8))
    else:
        run, known_lanes = vector_width(width, y), 0
        lanes = min(power_of_two(ceil_div(width, run)), _THREADS)
        block = lanes, (share := _THREADS // lanes)
    types = {"T": str(table.dtype), "TI": str(indices.dtype)}
    for rows in strided_rows({"Y": y, "INDICES": indices.reshaped(*indices.shape, 1)}):
        defines: Defines = {**types, "AXES": rows.axes, "RUN": run, "LANES": known_lanes}
        plan.launch("gather/embedding", defines, {"TABLE": table, **rows.arrays, "SHARE": share}, block=block)


EMBEDDING = Op(
    "embedding", plan_embedding, ("indices", "table"), {"format": Option(ggml.format_name, may_be_none=True)}
)
