"""Small arithmetic words that programs in standard Forth and in gforth rely on."""

from collections.abc import Sequence

from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.words.emitters import operation, with_operand
from warpforth.words.word import Primitive

_CELL_RANGE = 2.0**64


def _double_to_float(build: Builder, low: Value, high: Value) -> Value:
    # Taking the low cell as signed carries one into the high cell, which is then 0 for any number that fits a cell.
    carried = build.op(opcodes.SUB, high, build.op(opcodes.ASHR, low, 63))
    upper = build.op(opcodes.FMUL, build.op(opcodes.INT_TO_FLOAT, carried), _CELL_RANGE)
    return build.op(opcodes.FADD, upper, build.op(opcodes.INT_TO_FLOAT, low))


def _float_to_double(build: Builder, number: Value) -> Sequence[Value]:
    # The low cell is signed here too, which makes each step exact.
    whole = build.op(opcodes.FTRUNC, number)
    upper = build.op(opcodes.FROUND, build.op(opcodes.FMUL, whole, 1 / _CELL_RANGE))
    lower = build.op(opcodes.FSUB, whole, build.op(opcodes.FMUL, upper, _CELL_RANGE))
    is_past_a_cell = build.op(opcodes.FLAG, build.op(opcodes.FGE, lower, _CELL_RANGE / 2))  # where it saturates
    low = build.op(opcodes.SUB, build.op(opcodes.FLOAT_TO_INT, lower), is_past_a_cell)
    borrow = build.op(opcodes.FLAG, build.op(opcodes.FLT, lower, 0.0))
    return low, build.op(opcodes.ADD, build.op(opcodes.FLOAT_TO_INT, upper), borrow)


INTEGER_WORDS = [
    Primitive("D>S", "low high -- n", "The low cell of a double cell.", lambda build, low, high: low),
]
FLOAT_WORDS = [
    Primitive("F2*", "f1 -- f2", "Doubles it.", with_operand(operation(opcodes.FMUL), 2.0)),
    Primitive("F2/", "f1 -- f2", "Halves it.", with_operand(operation(opcodes.FMUL), 0.5)),
    Primitive("1/F", "f1 -- f2", "Its reciprocal.", lambda build, number: build.op(opcodes.FDIV, 1.0, number)),
    Primitive("D>F", "low high -- f", "Converts a double cell to a float.", _double_to_float),
    Primitive("F>D", "f -- low high", "Truncates a float to a double cell.", _float_to_double),
]
