"""Finds the greatest element, or the total, of each row of a sum."""

import functools

from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.block_tiles.sums.layouts import Layout
from warpforth.backends.nvptx.block_tiles.sums.registers import Registers, of_row, sum_type
from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Op, Value
from warpforth.ir.types import Basic

_CHAINS = 2  # for each row. With both rows', four instructions in turn hide each other's latency.


def reduce_rows(build: Builder, op: Op, sum: Registers) -> Registers:
    """Expands a `ROW_MAX` or a `ROW_SUM`."""
    type = sum_type(op.args[0])
    if type.columns == 1:
        return sum
    name = f"{'max' if op.opcode is opcodes.ROW_MAX else 'add'}.{'f32' if type.dtype.is_float else 's32'}"

    def combine(a: Value, b: Value) -> Value:
        return instruction(build, f"{name} $0, $1, $2;", "ff", a, b, output="f")

    column, layout = [], Layout(type.columns)
    for down in layout.downs:
        row = of_row(sum, layout, down)
        total = functools.reduce(combine, [functools.reduce(combine, row[n::_CHAINS]) for n in range(_CHAINS)])
        for distance in (1, 2):
            total = combine(total, build.op(opcodes.SHFL_XOR, total, distance, type=Basic.FLOAT))
        column.append(total)
    return column
