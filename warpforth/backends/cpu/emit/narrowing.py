"""Computes in 32-bit lanes what needs no more, for fewer registers and more choice of instructions.

A range holds only for the active lanes. The others may hold anything, so nothing here may give LLVM's poison.
"""

from collections.abc import Sequence

from warpforth import dtypes
from warpforth.backends.cpu.analysis.opcodes import VECTOR_LOAD, VECTOR_STORE, VectorAccess
from warpforth.backends.cpu.emit.warp import Form, Lanes, Rows, Warp
from warpforth.backends.llvm.arithmetic import INTEGER_TESTS, Arithmetic
from warpforth.backends.llvm.narrow_arithmetic import NarrowArithmetic
from warpforth.backends.llvm.text import I8, I32, I64, Operand, vector
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Range, Ranges, range_of_type
from warpforth.ir.analysis.widths import SIGNED, Widths, kept_by
from warpforth.ir.nodes import Node, Op, Value, integer_of
from warpforth.ir.types import Basic

# The sum or difference of three of these cannot wrap.
_FAR_FROM_WRAPPING = range(-(2**60), 2**60)
_LARGEST_COMPARED_STRIDE = 2**20  # so that a row's steps fit in 32 bits
_SIGNED_TESTS = INTEGER_TESTS.keys() - {opcodes.ULT}


class FlatRanges(Ranges):
    """The ranges of a graph that has this back end's own operations."""

    def result(self, op: Op, operands: Sequence[Range]) -> Range:
        if op.opcode is VECTOR_LOAD:
            return range_of_type(op.attribute_as(VectorAccess).dtype)
        if op.opcode in (opcodes.DIV, opcodes.REM) and operands[1].low >= 0:  # a divisor of 0 has been replaced
            dividend, divisor = operands[0], Range(max(operands[1].low, 1), max(operands[1].high, 1))
            if dividend.low >= 0:
                return super().result(op, [dividend, divisor])
            most = divisor.high - 1 if op.opcode is opcodes.REM else dtypes.CELL_MAX + 1
            return Range(max(dividend.low, -most), min(max(dividend.high, 0), most))
        return super().result(op, operands)


class _FlatWidths(Widths):
    def stored_bits(self, op: Op) -> Sequence[int]:
        return [kept_by(op.attribute_as(VectorAccess).dtype)] if op.opcode is VECTOR_STORE else super().stored_bits(op)


class Narrowing:
    def __init__(self, warp: Warp, body: Sequence[Node], ranges: Ranges, arithmetic: Arithmetic) -> None:
        self._warp = warp
        self._code = warp.code
        self._ranges = ranges
        self._arithmetic = arithmetic
        self.widths = _FlatWidths(body, ranges)
        self._narrow_arithmetic = NarrowArithmetic(warp.code, ranges, self.widths, may_give_poison=False)
        self.widen = self._narrow_arithmetic.widen

    def narrow(self, cells: Operand) -> Operand:
        return self._code.cast("trunc", cells, I32) if cells.type.element == "i64" else cells

    def compute(self, op: Op, args: Sequence[Form]) -> Operand | None:
        """The operation's result, computed in narrow lanes, or None if it needs 64 bits."""
        opcode = op.opcode
        if opcode in _SIGNED_TESTS and (compared := self._compare(INTEGER_TESTS[opcode], op.args, args)):
            return compared
        if opcode is opcodes.CROSSES_LIMIT:
            return self._crossed(op, *args)
        if opcode in opcodes.DIVISIONS:
            return self._divide(op, args)
        if not (emit := self._narrow_arithmetic.emitter_for(op)):
            return None
        result = emit(*self._narrowed(args))
        return self.widen(op, result) if op.type is Basic.INT else result

    def _narrowed(self, args: Sequence[Form]) -> list[Operand]:
        return [self.narrow(self._warp.vector(arg)) for arg in args]

    def _is_in(self, integers: range, *values: Value) -> bool:
        return all(self._ranges.of(value).within(integers) for value in values)

    def _divide(self, op: Op, args: Sequence[Form]) -> Operand | None:
        """Divides only by a constant, for which LLVM multiplies. No processor divides vectors of integers."""
        if len(op.args) != 2 or (integer_of(op.args[1]) or 0) <= 0:
            return None
        if op.opcode in (opcodes.DIV, opcodes.REM) and self._is_in(SIGNED, *op.args):
            extension = "zext" if self._ranges.of(op).low >= 0 else "sext"
            return self._code.cast(extension, self._arithmetic.compute(op, self._narrowed(args)), I64)
        emit = self._narrow_arithmetic.emitter_for(op)
        return self.widen(op, emit(*self._narrowed(args))) if emit else None

    def _crossed(self, op: Op, index: Form, limit: Form, step: Form) -> Operand | None:
        """Tests whether a loop's index has crossed its limit: by one comparison, if it counts up and cannot wrap."""
        if not (
            self._ranges.counts_up(op.args[0])
            and self._is_in(_FAR_FROM_WRAPPING, *op.args)
            and isinstance(step, Operand)
        ):
            return None
        code, warp = self._code, self._warp
        if not (isinstance(index, Lanes) or isinstance(limit, Lanes)):
            following = tuple(code.binary("add", first, step) for first in warp.firsts(index))
            return self._compare_rows("sge", Rows(following, _stride(index)), limit)
        room = code.binary("sub", warp.vector(limit), warp.vector(step))
        if self._is_in(range(2**31), *op.args):
            return code.compare("sge", self.narrow(warp.vector(index)), self.narrow(room))
        return code.compare("sge", warp.vector(index), room)

    def _compare(self, test: str, values: Sequence[Value], forms: Sequence[Form]) -> Operand | None:
        pairs = [(form, self._is_in(_FAR_FROM_WRAPPING, value)) for form, value in zip(forms, values, strict=True)]
        if all(isinstance(form, Operand) or (isinstance(form, Rows) and cannot_wrap) for form, cannot_wrap in pairs):
            # A scalar beyond every lane compares the same when it is brought nearer.
            near = (
                self._clamp(f, _FAR_FROM_WRAPPING.stop + 1) if isinstance(f, Operand) and not ok else f
                for f, ok in pairs
            )
            return self._compare_rows(test, *near)
        return None

    def _compare_rows(self, test: str, left: Form, right: Form) -> Operand | None:
        """Compares the lanes' constant steps with the gap between the rows' starts, clamped: mostly one byte each."""
        code, warp, layout = self._code, self._warp, self._warp.layout
        if max(abs(_stride(left)), abs(_stride(right))) > _LARGEST_COMPARED_STRIDE:
            return None
        stride = _stride(left) - _stride(right)
        bound = abs(stride) * layout.row_lanes + 1
        type, gaps = I8 if bound in dtypes.I8.integers else I32, []
        for start, end in zip(warp.firsts(left), warp.firsts(right), strict=True):
            gap = self._clamp(code.binary("sub", end, start), bound)
            gaps.append(code.splat(code.cast("trunc", gap, type), layout.row_lanes))
        steps = vector(type, [lane * stride for lane in range(layout.row_lanes)] * layout.rows)
        return code.compare(test, steps, code.concatenate(gaps))

    def _clamp(self, number: Operand, bound: int) -> Operand:
        return self._code.intrinsic("smax", self._code.intrinsic("smin", number, bound), -bound)


def _stride(form: Form) -> int:
    return form.stride if isinstance(form, Rows) else 0
