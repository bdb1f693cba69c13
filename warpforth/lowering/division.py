"""Guards each division that could have no result, and gives each the cheapest form that its operands' ranges allow.

The CPU reports a fault where there is no result, and a GPU divides other numbers. A signed division of a double cell
becomes one of a single cell, or else an unsigned division of the magnitudes.
"""

from collections.abc import Sequence

from warpforth.dtypes import CELL_MAX, CELL_MIN
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import ANY, Range, Ranges
from warpforth.ir.attributes import Fault
from warpforth.ir.nodes import Const, Node, Op, Value, integer_of, opcodes_in
from warpforth.ir.opcodes import Opcode
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage

_SIGNED_FORMS = {opcodes.UDIV: opcodes.DIV, opcodes.UREM: opcodes.REM}


def guard_divisions(body: list[Node]) -> list[Node]:
    if not opcodes_in(body).isdisjoint(opcodes.DIVISIONS):
        return _Guarder(body).rewrite(body)
    return body


class _Guarder(Rewriter):
    stage = Stage.TYPED

    def __init__(self, body: Sequence[Node]) -> None:
        super().__init__()
        self._ranges = Ranges(body)

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode not in opcodes.DIVISIONS:
            return super().rewrite_op(old)
        if old.opcode not in opcodes.WIDE_DIVISIONS:
            return self._divide_cell(old.opcode, *old.args)
        low, high, divisor = old.args
        if old.opcode is opcodes.WIDE_UDIV:
            if self._ranges.of(high).within(range(1)):
                return self._divide_cell(opcodes.UDIV, low, divisor)
            return self._divide_unsigned(*map(self.value, old.args))
        floors = old.opcode is opcodes.WIDE_FLOOR_DIV
        if not self._is_sign_of(high, low):
            return self._divide_signed(*map(self.value, old.args), floors=floors)
        quotient = self._divide_cell(opcodes.DIV, low, divisor)
        if floors and not self._are_natural(low, divisor):
            return self._floor(self.value(low), quotient, self.value(divisor))
        return quotient

    def _are_natural(self, *old: Value) -> bool:
        return all(self._ranges.of(each).low >= 0 for each in old)

    def _is_sign_of(self, high: Value, low: Value) -> bool:
        """Whether a signed double cell, given by its old values, is known to equal its low cell."""
        lows, highs = self._ranges.of(low), self._ranges.of(high)
        if (shift := _operands(high, opcodes.ASHR)) and shift[0] is low and integer_of(shift[1]) == 63:
            return True
        if (factors := _operands(high, opcodes.MULHI)) and factors == _operands(low, opcodes.MUL):
            return (lows.low, lows.high) != (ANY.low, ANY.high)  # a product that may wrap has no bounds
        return highs.low == highs.high == lows.low >> 63 == lows.high >> 63

    def _divide_cell(self, opcode: Opcode, old_dividend: Value, old_divisor: Value) -> Value:
        """Divides one cell by another, given their old values."""
        if self._are_natural(old_dividend, old_divisor):  # the back ends know the signed forms better
            opcode = _SIGNED_FORMS.get(opcode, opcode)
        dividend, divisor = self.value(old_dividend), self.value(old_divisor)
        dividends, divisors = self._ranges.of(old_dividend), self._ranges.of(old_divisor)
        conditions = []
        if _may_be(0, divisors):
            conditions.append(self.op(opcodes.EQ, divisor, 0))
        if opcode not in _SIGNED_FORMS and _may_be(-1, divisors) and _may_be(CELL_MIN, dividends):
            is_least = self.op(opcodes.EQ, dividend, CELL_MIN)
            conditions.append(self.op(opcodes.BOOL_AND, is_least, self.op(opcodes.EQ, divisor, -1)))
        if conditions:
            is_undefined = self.op(opcodes.BOOL_OR, *conditions) if len(conditions) == 2 else conditions[0]
            self.op(opcodes.FAULT_IF, is_undefined, divisor, attribute=Fault.DIVISION_BY_ZERO)
            divisor = self.op(opcodes.SELECT, is_undefined, Const(1), divisor)
        return self.op(opcode, dividend, divisor)

    def _floor(self, dividend: Value, truncated: Value, divisor: Value) -> Value:
        """Rounds a truncated quotient toward minus infinity instead."""
        remainder = self.op(opcodes.REMAINDER, dividend, truncated, divisor)
        signs_differ = self.op(opcodes.LT, self.op(opcodes.XOR, remainder, divisor), 0)
        was_rounded_up = self.op(opcodes.BOOL_AND, self.op(opcodes.NE, remainder, 0), signs_differ)
        return self.op(opcodes.ADD, truncated, self.op(opcodes.FLAG, was_rounded_up))

    def _divide_unsigned(self, low: Value, high: Value, divisor: Value) -> Value:
        """Divides an unsigned double cell. The quotient fits only if the high cell is below the divisor.

        Otherwise only the high cell is given up, so that the remainder still lies in its range.
        """
        fits = self.op(opcodes.ULT, high, divisor)
        self.op(opcodes.FAULT_IF, self.op(opcodes.NOT, fits), divisor, attribute=Fault.WIDE_DIVISION)
        high = self.op(opcodes.SELECT, fits, high, Const(0))
        return self.op(opcodes.WIDE_UDIV, low, high, self.op(opcodes.UMAX, divisor, 1))

    def _divide_signed(self, low: Value, high: Value, divisor: Value, *, floors: bool) -> Value:
        sign = self.op(opcodes.ASHR, high, 63)
        carry = self.op(opcodes.AND, sign, self.op(opcodes.FLAG, self.op(opcodes.EQ, low, 0)))
        low_size, high_size = self._signed(low, sign), self.op(opcodes.SUB, self.op(opcodes.XOR, high, sign), carry)
        divisor_size = self.op(opcodes.ABS, divisor)
        size = self._divide_unsigned(low_size, high_size, divisor_size)
        sign = self.op(opcodes.ASHR, self.op(opcodes.XOR, high, divisor), 63)
        quotient, largest = self._signed(size, sign), self.op(opcodes.SUB, CELL_MAX, sign)
        if floors:
            is_inexact = self.op(opcodes.NE, self.op(opcodes.MUL, size, divisor_size), low_size)
            step = self.op(opcodes.AND, sign, self.op(opcodes.FLAG, is_inexact))
            quotient, largest = self.op(opcodes.ADD, quotient, step), self.op(opcodes.ADD, largest, step)
        self.op(opcodes.FAULT_IF, self.op(opcodes.ULT, largest, size), divisor, attribute=Fault.WIDE_DIVISION)
        return quotient

    def _signed(self, number: Value, sign: Value) -> Value:
        """Negates a number if `sign` is -1, and keeps it if that is 0."""
        return self.op(opcodes.SUB, self.op(opcodes.XOR, number, sign), sign)


def _operands(value: Value, opcode: Opcode) -> Sequence[Value]:
    """The operands of the value, if this opcode computes it, and otherwise none."""
    return value.args if isinstance(value, Op) and value.opcode is opcode else ()


def _may_be(number: int, known: Range) -> bool:
    return known.low <= number <= known.high
