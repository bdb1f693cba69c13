"""Decodes rows of ggml's quantised blocks, for `embedding` and for the slabs of `quantized_matvec`."""

from warpforth.ops.common import ggml
from warpforth.ops.common.sizing import blocks_to_saturate, ceil_div, has_vector_warps, power_of_two
from warpforth.ops.common.strided_rows import strided_rows
from warpforth.ops.plan import Argument, ArrayRef, PlanBuilder
from warpforth.target import Target

_GROUPS_AT_ONCE = 32  # that a GPU's block decodes


def add_decoding(
    plan: PlanBuilder, target: Target, format: str, table: ArrayRef, indices: ArrayRef | None, y: ArrayRef
) -> None:
    """Adds the launch that decodes those rows of `table` into `y`, or with no `indices` its first rows."""
    block, width = ggml.FORMATS[format], y.shape[-1]
    defines: dict[str, int | str] = {"T": str(y.dtype)}
    arrays = {"Y": y}
    if indices is not None:
        defines["TI"], arrays["INDICES"] = str(indices.dtype), indices.reshaped(*indices.shape, 1)
    for rows in strided_rows(arrays):
        defines["AXES"] = rows.axes
        arguments: dict[str, Argument] = {**rows.arrays}
        if has_vector_warps(target):
            arguments["TABLE"] = ggml.in_blocks(table, block.size)
            arguments["Y"] = ggml.in_blocks(rows.arrays["Y"], block.weights)
            arguments["HEIGHT"] = ggml.rows_for_a_block(width)
            plan.launch("gather/quantized-embedding-lanes", {**defines, **ggml.lane_defines(format)}, arguments)
        else:
            groups = width // ggml.GROUP
            along = min(power_of_two(groups), _GROUPS_AT_ONCE)
            blocks = ceil_div(rows.rows, _GROUPS_AT_ONCE // along)
            parts = min(ceil_div(blocks_to_saturate(target), blocks), ceil_div(groups, along))
            arguments |= {"TABLE": table, "SHIFT": along.bit_length() - 1, "PARTS": parts}
            plan.launch("gather/quantized-embedding", {**defines, "DECODE": format}, arguments)
