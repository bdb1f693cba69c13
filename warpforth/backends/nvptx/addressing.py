"""Adds offsets to addresses, in forms that become one wide multiply-add."""

from collections.abc import Callable

from warpforth.backends.llvm.text import I64, Code, Operand, integer
from warpforth.backends.nvptx import inline_asm
from warpforth.backends.nvptx.memory import POINTERS
from warpforth.backends.nvptx.narrowing import Narrowing
from warpforth.ir import opcodes
from warpforth.ir.attributes import OffsetKind
from warpforth.ir.nodes import Op, Value, integer_of
from warpforth.ir.types import Space

_INTEGER_SIZES = (1, 2, 4, 8)


def offset(code: Code, narrowing: Narrowing, op: Op, operand_of: Callable[[Value], Operand]) -> Operand:
    """Emits an `OFFSET`. `operand_of` gives the LLVM value of any value that has been emitted."""
    (address, distance), product = map(operand_of, op.args), op.args[1]
    count, size = product.args if isinstance(product, Op) and product.opcode is opcodes.MUL else (None, None)
    if op.attribute is OffsetKind.LOOP_STRIDE:  # as assembly, or LLVM would take the pointer apart again
        if count and size and narrowing.fits(count) and narrowing.fits(size):
            factors = (narrowing.narrow(operand_of(each)) for each in (count, size))
            distance = inline_asm.instruction(code, I64, "mul.wide.s32", *factors)
        return inline_asm.instruction(code, address.type, "add.s64", address, distance)
    if op.attribute is OffsetKind.ELEMENT and address.type == POINTERS[Space.GLOBAL] and count and size:
        index = operand_of(count)
        if narrowing.fits(count):  # LLVM moves constants out of a signed index, and into the instruction
            index = code.cast("sext", narrowing.narrow(index), I64)
        step = integer_of(size) or 0
        element = integer(step) if step in _INTEGER_SIZES else f"[{step} x i8]"  # LLVM would pad a record's integer
        return code.value(address.type, f"getelementptr inbounds {element}, {address}, {index}")
    return code.offset(address, distance)
