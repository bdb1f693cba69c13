"""Computes in 32 bits the integers whose ranges fit, since a GPU's registers have 32 bits and cells have 64."""

from collections.abc import Sequence

from warpforth import dtypes, limits
from warpforth.backends.llvm.arithmetic import INTEGER_TESTS
from warpforth.backends.llvm.text import I32, I64, Code, Operand
from warpforth.backends.nvptx import inline_asm
from warpforth.ir import opcodes
from warpforth.ir.analysis.conditional_ranges import ConditionalRanges
from warpforth.ir.attributes import Bound
from warpforth.ir.nodes import Const, Op, Value
from warpforth.ir.types import Basic

_NARROW = dtypes.I32.integers
_INSTRUCTIONS = {
    opcodes.ADD: "add nsw",
    opcodes.SUB: "sub nsw",
    opcodes.MUL: "mul nsw",
    opcodes.AND: "and",
    opcodes.OR: "or",
    opcodes.XOR: "xor",
    opcodes.DIV: "udiv",  # a quotient's range is known only for operands that are not negative
    opcodes.REM: "urem",
}
_SHIFTS = {opcodes.SHL: "shl nsw", opcodes.SHR: "lshr", opcodes.ASHR: "ashr"}
_INTRINSICS = {opcodes.MIN: "smin", opcodes.MAX: "smax"}
_COORDINATE_OPCODES = {opcodes.REGISTER, opcodes.PARAM, opcodes.ADD, opcodes.SUB, opcodes.MUL}


class Narrowing:
    """Emits 32-bit operations. Each result is widened again, and the next narrow use takes the 32-bit original."""

    def __init__(self, code: Code, ranges: ConditionalRanges) -> None:
        self._code = code
        self._ranges = ranges
        self._coordinates: set[Value] = set()  # the values computed from special registers and params alone
        self._wide_coordinates: set[Operand] = set()
        self._before_widening: dict[Operand, Operand] = {}

    def fits(self, value: Value) -> bool:
        """Whether the value is an integer that fits in 32 signed bits."""
        return value.type is Basic.INT and self._ranges.of(value).within(_NARROW)

    def record(self, op: Op, result: Operand) -> None:
        """Must be told of each operation that is emitted, to track the coordinates that need 64 bits."""
        if op.opcode in _COORDINATE_OPCODES and all(
            isinstance(arg, Const) or arg in self._coordinates for arg in op.args
        ):
            self._coordinates.add(op)
            if op.args and not self.fits(op):
                self._wide_coordinates.add(result)

    def narrow(self, operand: Operand) -> Operand:
        if operand in self._wide_coordinates:  # LLVM would mask it in 64 bits, and all that follows would stay wide
            return inline_asm.instruction(self._code, I32, "cvt.u32.u64", operand)
        return self._before_widening.get(operand) or self._code.cast("trunc", operand, I32)

    def widen(self, value: Value, narrow: Operand) -> Operand:
        wide = self._code.cast("zext nneg" if self._ranges.of(value).low >= 0 else "sext", narrow, I64)
        self._before_widening[wide] = narrow
        return wide

    def compute(self, op: Op, args: Sequence[Operand]) -> Operand | None:
        """Emits an operation in 32 bits, or returns None if it needs 64."""
        code, opcode, operands = self._code, op.opcode, self._ranges.of_operands(op)
        if opcode is opcodes.BOUNDED:
            return self.widen(op, self.narrow(args[0])) if self.fits(op) else args[0]
        if opcode is opcodes.CROSSES_LIMIT:
            return self._crosses_limit(op, *args)
        if not all(each.within(_NARROW) for each in operands):
            return None
        if opcode in INTEGER_TESTS:
            return code.compare(INTEGER_TESTS[opcode], *map(self.narrow, args))
        if not self.fits(op):
            is_row = (
                opcode is opcodes.MUL and op.attribute is Bound.ELEMENT_POSITION and Const not in map(type, op.args)
            )
            # LLVM's wide multiply is unsigned, for which ptxas adds two instructions.
            return inline_asm.instruction(code, I64, "mul.wide.s32", *map(self.narrow, args)) if is_row else None
        if opcode in _INSTRUCTIONS:
            return self.widen(op, code.binary(_INSTRUCTIONS[opcode], *map(self.narrow, args)))
        if opcode in _INTRINSICS:
            return self.widen(op, code.intrinsic(_INTRINSICS[opcode], *map(self.narrow, args)))
        if opcode in _SHIFTS and operands[1].within(range(32)) and (opcode is not opcodes.SHR or operands[0].low >= 0):
            return self.widen(op, code.binary(_SHIFTS[opcode], *map(self.narrow, args)))
        return None

    def _crosses_limit(self, op: Op, index: Operand, limit: Operand, step: Operand) -> Operand | None:
        """Emits a loop's closing test as one comparison, if its index counts up to the limit and cannot wrap."""
        code, (indices, bounds, steps) = self._code, self._ranges.of_operands(op)
        if not self._ranges.counts_up(op.args[0]) or indices.high + steps.high > dtypes.CELL_MAX:
            return None
        if indices.low < 0 or bounds.high > limits.DIMENSION:
            return code.compare("sge", code.binary("add nsw", index, step), limit)
        if steps.high > limits.DIMENSION:  # any longer step ends the loop just as surely
            step = code.intrinsic("umin", step, limits.DIMENSION)
        is_signed = indices.high + steps.high <= limits.DIMENSION
        following = code.binary("add nuw nsw" if is_signed else "add nuw", self.narrow(index), self.narrow(step))
        return code.compare("sge" if is_signed else "uge", following, self.narrow(limit))
