"""Computes in 32 bits the integers that need no more, since a GPU's registers have 32 bits and cells have 64."""

from collections.abc import Callable, Sequence

from warpforth import dtypes, limits
from warpforth.backends.llvm.narrow_arithmetic import NarrowArithmetic
from warpforth.backends.llvm.text import I32, I64, Code, Gap, Operand, Type, constant
from warpforth.backends.nvptx import inline_asm
from warpforth.ir import opcodes
from warpforth.ir.analysis.conditional_ranges import ConditionalRanges
from warpforth.ir.analysis.widths import Widths
from warpforth.ir.attributes import Bound
from warpforth.ir.nodes import Const, Node, Op, Value, ops_in

_NARROW = dtypes.I32.integers
_LINEAR = {opcodes.ADD, opcodes.SUB, opcodes.MUL}
_FUNNEL_SHIFTS = {opcodes.ROTL32: "fshl", opcodes.ROTR32: "fshr"}
_COORDINATE_OPCODES = {opcodes.REGISTER, opcodes.PARAM, opcodes.ADD, opcodes.SUB, opcodes.MUL}


def _offset_terms(body: Sequence[Node]) -> set[Value]:
    """The sums and products that are added to addresses."""
    terms: set[Value] = set()
    for op in reversed(ops_in(body)):
        if op.opcode is opcodes.OFFSET or op in terms:
            for arg in op.args:
                if type(arg) is Op and arg.opcode in _LINEAR:
                    terms.add(arg)
    return terms


class Narrowing:
    """Emits 32-bit operations, and keeps the LLVM value of everything that has been emitted.

    An integer that is made in 32 bits is widened where it is made, but only if some use turns out to need that.
    """

    def __init__(
        self, code: Code, body: Sequence[Node], ranges: ConditionalRanges, type_of: Callable[[object], Type]
    ) -> None:
        widths = Widths(body, ranges)
        self.is_narrow = widths.is_narrow
        self._code = code
        self._arithmetic = NarrowArithmetic(code, ranges, widths, may_give_poison=True)
        self._ranges = ranges
        self._type_of = type_of
        self._offset_terms = _offset_terms(body)
        self._coordinates: set[Value] = set()  # the values computed from special registers and params alone
        self._wide_coordinates: set[Operand] = set()
        self._whole: dict[Value, Operand] = {}
        self._low_halves: dict[Value, Operand] = {}
        self._gaps: dict[Value, Gap] = {}  # where each of those would be widened

    def fits(self, value: Value) -> bool:
        """Whether the value is an integer that fits in 32 signed bits."""
        return value.type is opcodes.INT and self._ranges.of(value).within(_NARROW)

    def define(self, value: Value, operand: Operand) -> None:
        """Records a value's LLVM value, which for an integer may be only its low half."""
        if operand.type == I32 and value.type is opcodes.INT:
            self._low_halves[value], self._gaps[value] = operand, self._code.leave_gap()
            self._whole.pop(value, None)
        else:
            self._whole[value] = operand
            self._low_halves.pop(value, None)

    def track_coordinates(self, op: Op) -> None:
        """Must be told of each operation once it is defined, to find the coordinates that need 64 bits."""
        if op.opcode not in _COORDINATE_OPCODES:
            return
        for arg in op.args:
            if arg not in self._coordinates and type(arg) is not Const:
                return
        self._coordinates.add(op)
        if op.args and not self.fits(op):
            self._wide_coordinates.add(self.whole(op))
            self._low_halves.pop(op, None)

    def whole(self, value: Value) -> Operand:
        """The LLVM value of any value, with 64 bits for an integer."""
        if operand := self._whole.get(value):
            return operand
        if isinstance(value, Const):
            return constant(self._type_of(value.type), value.value)
        text = f"{self._arithmetic.extension(value)} i32 {self._low_halves[value].name} to i64"
        operand = self._whole[value] = self._code.fill_gap(self._gaps[value], I64, text)
        return operand

    def narrow(self, value: Value) -> Operand:
        """As `whole`, but with only the low half of an integer."""
        if operand := self._low_halves.get(value):
            return operand
        if type(value) is Const and value.type is opcodes.INT:
            return Operand(I32, str((int(value.value) - _NARROW.start) % 2**32 + _NARROW.start))
        operand = self.whole(value)
        return self.cut(operand) if operand.type == I64 else operand

    def cut(self, cell: Operand) -> Operand:
        if cell in self._wide_coordinates:  # LLVM would mask it in 64 bits, and all that follows would stay wide
            return inline_asm.instruction(self._code, I32, "cvt.u32.u64", cell)
        return self._code.cast("trunc", cell, I32)

    def compute(self, op: Op) -> Operand | None:
        """Emits an operation in 32 bits, or returns None if it needs 64."""
        opcode = op.opcode
        if opcode is opcodes.BOUNDED:
            return self.narrow(op.args[0]) if self.fits(op) else self.whole(op.args[0])
        if opcode is opcodes.CROSSES_LIMIT:
            return self._crosses_limit(op, *op.args)
        if opcode in _FUNNEL_SHIFTS:
            bits, count = map(self.narrow, op.args)
            return self._code.intrinsic(_FUNNEL_SHIFTS[opcode], bits, bits, count)
        if opcode is opcodes.MUL and self._is_wide_row(op):
            # LLVM's wide multiply is unsigned, for which ptxas adds two instructions.
            return inline_asm.instruction(self._code, I64, "mul.wide.s32", *map(self.narrow, op.args))
        if op in self._offset_terms and not self.fits(op):  # LLVM cannot move constants out of an unsigned offset
            return None
        emit = self._arithmetic.emitter_for(op)
        return emit(*map(self.narrow, op.args)) if emit else None

    def _is_wide_row(self, op: Op) -> bool:
        """Whether a product finds the start of an array's row, in 64 bits, from two numbers that fit in 32."""
        if op.attribute is not Bound.ELEMENT_POSITION or Const in map(type, op.args):
            return False
        return not self.fits(op) and all(each.within(_NARROW) for each in self._ranges.of_operands(op))

    def _crosses_limit(self, op: Op, index: Value, limit: Value, step: Value) -> Operand | None:
        """Emits a loop's closing test as one comparison, if its index counts up to the limit and cannot wrap."""
        code, (indices, bounds, steps) = self._code, self._ranges.of_operands(op)
        if not self._ranges.counts_up(index) or indices.high + steps.high > dtypes.CELL_MAX:
            return None
        if indices.low < 0 or bounds.high > limits.DIMENSION:
            return code.compare("sge", code.binary("add nsw", self.whole(index), self.whole(step)), self.whole(limit))
        # Any longer step ends the loop just as surely.
        clamped = code.intrinsic("umin", self.whole(step), limits.DIMENSION) if steps.high > limits.DIMENSION else None
        is_signed = indices.high + steps.high <= limits.DIMENSION
        addends = self.narrow(index), self.cut(clamped) if clamped else self.narrow(step)
        following = code.binary("add nuw nsw" if is_signed else "add nuw", *addends)
        return code.compare("sge" if is_signed else "uge", following, self.narrow(limit))
