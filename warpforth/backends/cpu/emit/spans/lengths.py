"""Writes, for each kind of operation, how many threads may follow a span's first while the result stays regular.

Each such *limit* is unsigned. One that is too low costs only time, since the next span starts where it ends.
"""

from collections.abc import Sequence
from typing import NamedTuple

from warpforth.backends.cpu.analysis.spans.steps import EXTREMES, QUOTIENTS, REMAINDERS, RIGHT_SHIFTS
from warpforth.backends.llvm.text import I64, Code, Operand, constant
from warpforth.dtypes import CELL_MAX, CELL_MIN
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Range, exactly
from warpforth.ir.opcodes import Opcode

_FAR_FROM_WRAPPING = range(-(2**62), 2**62)
_ZERO = constant(I64, 0)


class Progression(NamedTuple):
    """A regular value: what its span's first thread has, what each later one adds, and the range of them all."""

    first: Operand
    step: int
    bounds: Range


def within(code: Code, value: Progression, count: Operand) -> Operand:
    """The limit that keeps a value from 0 up to `count`, given that it starts there."""
    room = value.first if value.step < 0 else code.binary("sub", code.binary("sub", count, 1), value.first)
    return _steps_in(code, room, value.step)


def if_true(code: Code, condition: Operand) -> Operand:
    """No limit if the condition holds, and otherwise a span of one thread."""
    return code.cast("sext", condition, I64)


def of_operation(code: Code, opcode: Opcode, args: Sequence[Progression], step: int) -> list[Operand]:
    """The limits of an operation that is not linear, some of whose operands step. `step` is that of its result."""
    match opcode:
        case opcodes.EQ | opcodes.NE:
            return _equality(code, *args)
        case opcodes.LT | opcodes.GE | opcodes.ULT:
            return _order(code, *args, is_signed=opcode is not opcodes.ULT)
        case opcodes.GT | opcodes.LE:
            return _order(code, *reversed(args), is_signed=True)
        case opcodes.ABS:
            return _extreme(code, opcodes.MAX, args[0], Progression(_ZERO, 0, exactly(0)))
        case _ if opcode in EXTREMES:
            return _extreme(code, opcode, *(args if args[0].step == step else reversed(args)))
        case opcodes.SELECT if args[1].step != args[2].step:
            return [if_true(code, code.binary("xor", args[0].first, args[1].step != step))]
        case _ if opcode in QUOTIENTS or opcode in REMAINDERS:
            return _division(code, *args, is_signed=opcode in (opcodes.DIV, opcodes.REM))
        case _ if opcode in RIGHT_SHIFTS:
            kept = code.binary("shl", constant(I64, -1), code.intrinsic("umin", args[1].first, 63))
            return [_low_bits(code, args[0], code.binary("xor", kept, -1))]
        case opcodes.AND:
            return [_low_bits(code, args[0], args[1].first)]
    assert opcode in (opcodes.SELECT, opcodes.REMAINDER, opcodes.MODULUS)
    return []


def _steps_in(code: Code, room: Operand, step: int) -> Operand:
    return code.binary("udiv", room, abs(step))


def _without_wrapping(code: Code, value: Progression, *, is_signed: bool) -> list[Operand]:
    if not value.step or (value.bounds.within(_FAR_FROM_WRAPPING) and (is_signed or value.bounds.low >= 0)):
        return []
    least, greatest = (CELL_MIN, CELL_MAX) if is_signed else (0, -1)
    if value.step < 0:
        return [_steps_in(code, code.binary("sub", value.first, least), value.step)]
    return [_steps_in(code, code.binary("sub", constant(I64, greatest), value.first), value.step)]


def _equality(code: Code, left: Progression, right: Progression) -> list[Operand]:
    if not (step := left.step - right.step):
        return []
    low, high = (left, right) if step > 0 else (right, left)
    return [_steps_in(code, code.intrinsic("usub.sat", code.binary("sub", high.first, low.first), 1), step)]


def _order(code: Code, left: Progression, right: Progression, *, is_signed: bool) -> list[Operand]:
    """Keeps `left < right` as it is. If the two are moving apart their gap wraps round, to a limit beyond any span."""
    limits = [limit for each in (left, right) for limit in _without_wrapping(code, each, is_signed=is_signed)]
    if step := left.step - right.step:
        lead = code.binary("sub", left.first, right.first)
        limits.append(_steps_in(code, code.binary("xor", lead, -1) if step > 0 else lead, step))
    return limits


def _extreme(code: Code, opcode: Opcode, usual: Progression, other: Progression) -> list[Operand]:
    """Keeps choosing `usual`. If the two step alike, it keeps either choice."""
    is_signed = opcode in (opcodes.MIN, opcodes.MAX)
    left, right = (other, usual) if opcode in (opcodes.MIN, opcodes.UMIN) else (usual, other)
    limits = _order(code, left, right, is_signed=is_signed)
    if usual.step != other.step:
        limits.append(if_true(code, code.compare("sge" if is_signed else "uge", left.first, right.first)))
    return limits


def _division(code: Code, dividend: Progression, divisor: Progression, *, is_signed: bool) -> list[Operand]:
    """Keeps the quotient of two numbers that are not negative."""
    remainder = dividend._replace(first=code.binary("srem" if is_signed else "urem", dividend.first, divisor.first))
    limits = _without_wrapping(code, dividend, is_signed=True)
    limits += [if_true(code, code.compare("sge", each.first, 0)) for each in (dividend, divisor) if each.bounds.low < 0]
    return [*limits, within(code, remainder, divisor.first)]


def _low_bits(code: Code, value: Progression, mask: Operand) -> Operand:
    """Keeps a rising value from carrying out of the mask's lowest run of ones."""
    ones = code.binary("and", mask, code.binary("xor", code.binary("add", mask, 1), -1))
    return _steps_in(code, code.binary("and", code.binary("xor", value.first, -1), ones), value.step)
