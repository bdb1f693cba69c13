"""Computes in 32-bit lanes what the ranges show to fit in them, for fewer registers and more choice of instructions.

A range holds only for the active lanes. The others may hold anything, so nothing here may give LLVM's poison.
"""

from collections.abc import Sequence

from warpforth import dtypes
from warpforth.backends.cpu.emit.warp import Form, Lanes, Rows, Warp
from warpforth.backends.llvm.arithmetic import INTEGER_TESTS, Arithmetic
from warpforth.backends.llvm.text import I8, I32, I64, Operand, vector
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Op, Value, integer_of
from warpforth.ir.types import Basic

_SIGNED, _UNSIGNED = dtypes.I32.integers, dtypes.U32.integers
_DISTANCES = range(32)
# The sum or difference of three of these cannot wrap.
_FAR_FROM_WRAPPING = range(-(2**60), 2**60)
_LARGEST_COMPARED_STRIDE = 2**20  # so that a row's steps fit in 32 bits
_FROM_LOW_BITS = {opcodes.ADD, opcodes.SUB, opcodes.MUL, opcodes.AND, opcodes.OR, opcodes.XOR, opcodes.SELECT}
_SIGNED_TESTS = INTEGER_TESTS.keys() - {opcodes.ULT}
_SHIFTS = {opcodes.SHL: ("shl", None), opcodes.SHR: ("lshr", _UNSIGNED), opcodes.ASHR: ("ashr", _SIGNED)}


class Narrowing:
    def __init__(self, warp: Warp, ranges: Ranges, arithmetic: Arithmetic) -> None:
        self._warp = warp
        self._code = warp.code
        self._ranges = ranges
        self._arithmetic = arithmetic

    def fits(self, value: Value) -> bool:
        """Whether a value is an integer that 32 bits hold, signed or unsigned."""
        return value.type is Basic.INT and (self._is_in(_SIGNED, value) or self._is_in(_UNSIGNED, value))

    def narrow(self, cells: Operand) -> Operand:
        return self._code.cast("trunc", cells, I32) if cells.type.element == "i64" else cells

    def widen(self, value: Value, narrow: Operand) -> Operand:
        return self._code.cast("zext" if self._ranges.of(value).low >= 0 else "sext", narrow, I64)

    def compute(self, op: Op, args: Sequence[Form]) -> Operand | None:
        """The operation's result, computed in narrow lanes, or None if it needs 64 bits."""
        code, opcode = self._code, op.opcode
        if opcode in _SIGNED_TESTS:
            return self._compare(INTEGER_TESTS[opcode], op.args, args)
        if opcode is opcodes.CROSSES_LIMIT:
            return self._crossed(op, *args)
        if not self._can_be_narrow(op):
            return None
        narrow = [self.narrow(self._warp.vector(arg)) for arg in args]
        if opcode in _SHIFTS:
            result = code.binary(_SHIFTS[opcode][0], narrow[0], code.binary("and", narrow[1], _DISTANCES[-1]))
        else:
            result = self._arithmetic.compute(op, narrow)
        return self.widen(op, result) if op.type is Basic.INT else result

    def _is_in(self, integers: range, *values: Value) -> bool:
        return all(self._ranges.of(value).within(integers) for value in values)

    def _can_be_narrow(self, op: Op) -> bool:
        opcode = op.opcode
        if opcode in _FROM_LOW_BITS:
            return self.fits(op)
        if opcode in _SHIFTS:
            operands = _SHIFTS[opcode][1]
            is_whole = operands is None or self._is_in(operands, op.args[0])
            return is_whole and self.fits(op) and self._is_in(_DISTANCES, op.args[1])
        if opcode is opcodes.DIV or opcode is opcodes.REM:
            return (integer_of(op.args[1]) or 0) > 0 and self._is_in(_SIGNED, *op.args)
        return opcode in (opcodes.MIN, opcodes.MAX, opcodes.ULT) and self._is_in(_SIGNED, *op.args)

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
        if self._is_in(_SIGNED, *values):
            return self._code.compare(test, *(self.narrow(self._warp.vector(form)) for form in forms))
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
