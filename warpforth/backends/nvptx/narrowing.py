"""Computes in 32 bits the integers that need no more, since a GPU's registers have 32 bits and cells have 64."""

from collections.abc import Sequence

from warpforth import dtypes, limits
from warpforth.backends.llvm.narrow_arithmetic import NarrowArithmetic
from warpforth.backends.llvm.text import I32, I64, Code, Operand
from warpforth.backends.nvptx import inline_asm
from warpforth.ir import opcodes
from warpforth.ir.analysis.conditional_ranges import ConditionalRanges
from warpforth.ir.analysis.widths import Widths
from warpforth.ir.attributes import Bound
from warpforth.ir.nodes import Const, Node, Op, Value, ops_in

_NARROW = dtypes.I32.integers
_LINEAR = {opcodes.ADD, opcodes.SUB, opcodes.MUL}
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
    """Emits 32-bit operations. Each result is widened again, and the next narrow use takes the 32-bit original."""

    def __init__(self, code: Code, body: Sequence[Node], ranges: ConditionalRanges) -> None:
        widths = Widths(body, ranges)
        self.is_narrow = widths.is_narrow
        self._code = code
        self._arithmetic = NarrowArithmetic(code, ranges, widths, may_give_poison=True)
        self._ranges = ranges
        self._offset_terms = _offset_terms(body)
        self._coordinates: set[Value] = set()  # the values computed from special registers and params alone
        self._wide_coordinates: set[Operand] = set()
        self._before_widening: dict[Operand, Operand] = {}

    def fits(self, value: Value) -> bool:
        """Whether the value is an integer that fits in 32 signed bits."""
        return value.type is opcodes.INT and self._ranges.of(value).within(_NARROW)

    def record(self, op: Op, result: Operand) -> None:
        """Must be told of each operation that is emitted, to track the coordinates that need 64 bits."""
        if op.opcode not in _COORDINATE_OPCODES:
            return
        for arg in op.args:
            if arg not in self._coordinates and type(arg) is not Const:
                return
        self._coordinates.add(op)
        if op.args and not self.fits(op):
            self._wide_coordinates.add(result)

    def narrow(self, operand: Operand) -> Operand:
        if operand in self._wide_coordinates:  # LLVM would mask it in 64 bits, and all that follows would stay wide
            return inline_asm.instruction(self._code, I32, "cvt.u32.u64", operand)
        if operand.name.isdigit() and int(operand.name) in _NARROW:
            return Operand(I32, operand.name)
        return self._before_widening.get(operand) or self._code.cast("trunc", operand, I32)

    def widen(self, value: Value, narrow: Operand) -> Operand:
        wide = self._arithmetic.widen(value, narrow)
        self._before_widening[wide] = narrow
        return wide

    def compute(self, op: Op, args: Sequence[Operand]) -> Operand | None:
        """Emits an operation in 32 bits, or returns None if it needs 64."""
        opcode = op.opcode
        if opcode is opcodes.BOUNDED:
            return self.widen(op, self.narrow(args[0])) if self.fits(op) else args[0]
        if opcode is opcodes.CROSSES_LIMIT:
            return self._crosses_limit(op, *args)
        if opcode is opcodes.MUL and self._is_wide_row(op):
            # LLVM's wide multiply is unsigned, for which ptxas adds two instructions.
            return inline_asm.instruction(self._code, I64, "mul.wide.s32", *map(self.narrow, args))
        if op in self._offset_terms and not self.fits(op):  # LLVM cannot move constants out of an unsigned offset
            return None
        if not (emit := self._arithmetic.emitter_for(op)):
            return None
        result = emit(*[self.narrow(arg) if arg.type == I64 else arg for arg in args])
        return self.widen(op, result) if op.type is opcodes.INT else result

    def _is_wide_row(self, op: Op) -> bool:
        """Whether a product finds the start of an array's row, in 64 bits, from two numbers that fit in 32."""
        if op.attribute is not Bound.ELEMENT_POSITION or Const in map(type, op.args):
            return False
        return not self.fits(op) and all(each.within(_NARROW) for each in self._ranges.of_operands(op))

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
