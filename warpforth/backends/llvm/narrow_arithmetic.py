"""Emits integer operations in 32 bits, for a scalar or a vector, where their ranges or their uses allow it."""

from collections.abc import Callable, Sequence
from functools import partial

from warpforth.backends.llvm.arithmetic import INTEGER_TESTS
from warpforth.backends.llvm.text import I1, I64, Code, Operand, constant
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Range, Ranges
from warpforth.ir.analysis.widths import LOW_HALF, SIGNED, UNSIGNED, Widths, fits_in_32_bits
from warpforth.ir.nodes import Op, Value

Emitter = Callable[..., Operand]  # takes the operands, with each integer cut to its low half

_WIDTH = 32
_NATURAL = range(2**31)
_CARRYING = {opcodes.ADD: "add", opcodes.SUB: "sub", opcodes.MUL: "mul"}
_BITWISE = {opcodes.AND: "and", opcodes.OR: "or", opcodes.XOR: "xor"}
_DIVISIONS = {opcodes.DIV: "udiv", opcodes.REM: "urem", opcodes.UDIV: "udiv", opcodes.UREM: "urem"}
_EXTREMES = {opcodes.MIN: "smin", opcodes.MAX: "smax", opcodes.UMIN: "umin", opcodes.UMAX: "umax"}
_SHIFTS = (opcodes.SHL, opcodes.SHR, opcodes.ASHR)


def _all_within(integers: range, operands: Sequence[Range]) -> bool:
    for low, high, _ in operands:  # noqa: SIM110, as a generator takes twice as long
        if low < integers.start or high >= integers.stop:
            return False
    return True


def _for_operands(name: str, operands: Sequence[Range]) -> str | None:
    """The form of a signed or unsigned comparison that orders the operands' low halves as it does the cells."""
    if _all_within(SIGNED, operands):
        return name
    if _all_within(UNSIGNED, operands):
        return f"u{name[1:]}" if name.startswith("s") else name
    return None


class NarrowArithmetic:
    """With `may_give_poison`, it tells LLVM what cannot overflow. A vector's idle lanes may be outside their ranges."""

    def __init__(self, code: Code, ranges: Ranges, widths: Widths, *, may_give_poison: bool) -> None:
        self._code = code
        self._ranges = ranges
        self._widths = widths
        self._may_give_poison = may_give_poison

    def widen(self, value: Value, narrow: Operand) -> Operand:
        """Extends a narrow value's low half to a cell, which is exact if the value's range fits."""
        return self._code.cast(self.extension(value), narrow, I64)

    def extension(self, value: Value) -> str:
        """The instruction that widens a value."""
        bounds = self._ranges.of(value)
        if bounds.within(_NATURAL) and self._may_give_poison:
            return "zext nneg"
        return "sext" if bounds.low < 0 and bounds.within(SIGNED) else "zext"

    def emitter_for(self, op: Op) -> Emitter | None:
        """What emits the operation in 32 bits, or None if it needs 64."""
        code, opcode = self._code, op.opcode
        if opcode in INTEGER_TESTS:
            test = _for_operands(INTEGER_TESTS[opcode], self._ranges.of_operands(op))
            return partial(code.compare, test) if test else None
        if op.type is not opcodes.INT or not self._widths.is_narrow(op):
            return None
        if opcode in _BITWISE:
            return partial(code.binary, _BITWISE[opcode])
        if opcode is opcodes.SELECT:
            return code.select
        operands = self._ranges.of_operands(op)
        if opcode in _CARRYING:
            return partial(code.binary, self._flagged(_CARRYING[opcode], op, operands))
        if opcode in _SHIFTS:
            return self._shift(op, operands)
        if opcode in _EXTREMES and (name := _for_operands(_EXTREMES[opcode], operands)):
            return partial(code.intrinsic, name)
        if opcode in _DIVISIONS and self._widths.fits(op) and _all_within(UNSIGNED, operands):
            return partial(code.binary, _DIVISIONS[opcode])
        if opcode is opcodes.ABS and _all_within(SIGNED, operands):
            return lambda number: code.intrinsic("abs", number, constant(I1, False))
        return None

    def _flagged(self, instruction: str, op: Op, operands: Sequence[Range]) -> str:
        cannot_wrap = self._may_give_poison and _all_within(SIGNED, [self._ranges.of(op), *operands])
        return f"{instruction} nsw" if cannot_wrap else instruction

    def _shift(self, op: Op, operands: Sequence[Range]) -> Emitter | None:
        code, (bits, counts) = self._code, operands
        if not fits_in_32_bits(counts):
            return None
        if op.opcode is opcodes.SHL:
            instruction = self._flagged("shl", op, operands)
        elif op.opcode is opcodes.ASHR and bits.within(SIGNED):
            instruction = "ashr"
        elif bits.within(UNSIGNED) or self._widths.shifted_in(op) <= LOW_HALF:
            instruction = "lshr"
        else:
            return None

        def shift(bits: Operand, count: Operand) -> Operand:
            if counts.within(range(_WIDTH)):
                return code.binary(instruction, bits, count if self._may_give_poison else code.binary("and", count, 31))
            if instruction == "ashr":
                return code.binary(instruction, bits, code.intrinsic("umin", count, _WIDTH - 1))
            # Both devices have this as one instruction. A select does not pass on the poison that it does not choose.
            shifted = code.binary(instruction, bits, count)
            return code.select(code.compare("ult", count, _WIDTH), shifted, constant(bits.type, 0))

        return shift
