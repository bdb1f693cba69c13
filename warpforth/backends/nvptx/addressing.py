"""Adds offsets to addresses, in forms that become one wide multiply-add."""

from warpforth.backends.llvm.text import I64, Code, Operand, integer
from warpforth.backends.nvptx import inline_asm
from warpforth.backends.nvptx.memory import POINTERS
from warpforth.backends.nvptx.narrowing import Narrowing
from warpforth.ir import opcodes
from warpforth.ir.attributes import OffsetKind
from warpforth.ir.nodes import Op, integer_of
from warpforth.ir.types import Space

_INTEGER_SIZES = (1, 2, 4, 8)


def offset(code: Code, narrowing: Narrowing, op: Op) -> Operand:
    """Emits an `OFFSET`."""
    address, product = narrowing.whole(op.args[0]), op.args[1]
    count, size = product.args if isinstance(product, Op) and product.opcode is opcodes.MUL else (None, None)
    if op.attribute is OffsetKind.LOOP_STRIDE:  # as assembly, or LLVM would take the pointer apart again
        if count and size and narrowing.fits(count) and narrowing.fits(size):
            distance = inline_asm.instruction(code, I64, "mul.wide.s32", *map(narrowing.narrow, (count, size)))
        else:
            distance = narrowing.whole(product)
        return inline_asm.instruction(code, address.type, "add.s64", address, distance)
    if op.attribute is OffsetKind.ELEMENT and address.type == POINTERS[Space.GLOBAL] and count and size:
        # LLVM moves constants out of a signed index, and into the instruction.
        index = code.cast("sext", narrowing.narrow(count), I64) if narrowing.fits(count) else narrowing.whole(count)
        step = integer_of(size) or 0
        element = integer(step) if step in _INTEGER_SIZES else f"[{step} x i8]"  # LLVM would pad a record's integer
        return code.value(address.type, f"getelementptr inbounds {element}, {address}, {index}")
    return code.offset(address, narrowing.whole(product))
