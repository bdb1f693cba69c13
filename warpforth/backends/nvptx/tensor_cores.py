"""Emits the operations on tiles' fragments, as `ldmatrix` and `mma.sync`."""

from collections.abc import Sequence

from warpforth import dtypes
from warpforth.backends.llvm.text import FLOAT, HALF, I16, I32, I64, Code, Operand, Type
from warpforth.backends.nvptx.elements import Elements, stored
from warpforth.backends.nvptx.threads import collective
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.nodes import Op


def load(code: Code, op: Op, row: Operand) -> list[Operand]:
    """Loads an operand's four registers. `row` is the address that this lane supplies."""
    transposition = ".trans" if op.opcode is opcodes.LOAD_TRANSPOSED else ""
    name = f"ldmatrix.sync.aligned.m8n8.x4{transposition}.b16.p3"
    return [code.cast("sext", word, I64) for word in _call(code, I32, name, row)]


def multiply(code: Code, op: Op, args: Sequence[Operand]) -> list[Operand]:
    """Emits an `MMA` as two instructions, since each is only 8 columns wide."""
    sums, words = args[:8], [code.cast("trunc", each, I32) for each in args[8:]]
    is_f16 = op.attribute_as(DType) == dtypes.F16
    if is_f16:
        words = [code.value(HALF.times(2), f"bitcast {each} to {HALF.times(2)}") for each in words]
    name = f"mma.m16n8k16.row.col.{'f32.f32' if is_f16 else 'bf16'}"
    halves = ((words[4:6], sums[:4]), (words[6:], sums[4:]))
    return [each for right, before in halves for each in _call(code, FLOAT, name, *words[:4], *right, *before)]


def pack(code: Code, op: Op, floats: Sequence[Operand], architecture: int) -> Operand:
    """Rounds two floats to the low end of one register."""
    if (dtype := op.attribute_as(DType)) in dtypes.F8_TYPES:
        pair = code.pack(Elements(FLOAT, architecture).narrow(code, floats, dtype))
        return code.cast("zext", code.value(I16, f"bitcast {pair} to i16"), I64)
    pair = code.resize_float(code.pack(floats), stored(dtype))
    return code.cast("sext", code.value(I32, f"bitcast {pair} to i32"), I64)


def _call(code: Code, result: Type, name: str, *args: Operand) -> list[Operand]:
    four = collective(code, Type(f"{{{', '.join([str(result)] * 4)}}}"), name, *args)
    return [code.value(result, f"extractvalue {four}, {n}") for n in range(4)]
