"""Does in 32 bits what the ranges show to fit in them. A GPU's registers have no more."""

from collections.abc import Sequence

from warpforth import dtypes, limits
from warpforth.backends.llvm_text import I32, I64, Code, Operand
from warpforth.ir import opcodes
from warpforth.ir.nodes import Op, Value
from warpforth.ir.ranges import Ranges
from warpforth.ir.types import Basic

_NARROW = dtypes.I32.integers
_INSTRUCTIONS = {
    opcodes.ADD: "add nsw",
    opcodes.SUB: "sub nsw",
    opcodes.MUL: "mul nsw",
    opcodes.AND: "and",
    opcodes.DIV: "udiv",  # only then is a quotient's range known
    opcodes.REM: "urem",
}
_TESTS = {
    opcodes.EQ: "eq",
    opcodes.NE: "ne",
    opcodes.LT: "slt",
    opcodes.LE: "sle",
    opcodes.GT: "sgt",
    opcodes.GE: "sge",
}


class Narrowing:
    def __init__(self, code: Code, ranges: Ranges) -> None:
        self._code = code
        self._ranges = ranges

    def fits(self, value: Value) -> bool:
        return value.type is Basic.INT and self._ranges.of(value).within(_NARROW)

    def narrow(self, operand: Operand) -> Operand:
        return self._code.cast("trunc", operand, I32)

    def widen(self, value: Value, narrow: Operand) -> Operand:
        return self._code.cast("zext nneg" if self._ranges.of(value).low >= 0 else "sext", narrow, I64)

    def compute(self, op: Op, args: Sequence[Operand]) -> Operand | None:
        """None if there is nothing to gain."""
        code, opcode = self._code, op.opcode
        if opcode is opcodes.BOUNDED:
            return self.widen(op, self.narrow(args[0])) if self.fits(op) else args[0]
        if opcode is opcodes.CROSSED:
            return self._crossed(op, *args)
        if not all(map(self.fits, op.args)):
            return None
        if opcode in _TESTS:
            return code.compare(_TESTS[opcode], *map(self.narrow, args))
        if opcode in _INSTRUCTIONS and self.fits(op):
            return self.widen(op, code.binary(_INSTRUCTIONS[opcode], *map(self.narrow, args)))
        return None

    def _crossed(self, op: Op, index: Operand, limit: Operand, step: Operand) -> Operand | None:
        """An index that counts up to its limit, and cannot wrap, needs only the test that C would make."""
        code, (indices, bounds, steps) = self._code, map(self._ranges.of, op.args)
        if not self._ranges.counts_up(op.args[0]) or indices.high + steps.high > dtypes.CELL_MAX:
            return None
        if indices.low < 0 or max(bounds.high, steps.high) > limits.DIMENSION:
            return code.compare("sge", code.binary("add nsw", index, step), limit)
        is_signed = indices.high + steps.high <= limits.DIMENSION
        following = code.binary("add nuw" + " nsw" * is_signed, self.narrow(index), self.narrow(step))
        return code.compare("uge", following, self.narrow(limit))
