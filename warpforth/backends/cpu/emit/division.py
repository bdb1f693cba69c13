"""Divides a warp's integers. No processor divides vectors of integers, but all divide doubles."""

from collections.abc import Callable, Sequence

from warpforth.backends.cpu.emit import lane_loops
from warpforth.backends.cpu.emit.warp import Warp
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.text import DOUBLE, I64, VOID, Operand, Variable
from warpforth.backends.llvm.wide_division import divide_wide
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Op, integer_of

# Below this, a quotient of doubles truncates to the exact quotient of the integers.
_EXACT_IN_A_DOUBLE = 2**52
_SIGNED = (opcodes.DIV, opcodes.REM)
_REMAINDERS = (opcodes.REM, opcodes.UREM)


def _instruction(name: str) -> Callable[..., Operand]:
    return lambda code, dividend, divisor: code.binary(name, dividend, divisor)


# For each opcode, the name of the function that finds its quotients a lane at a time, and what that does for a lane.
_DIVIDERS: dict[opcodes.Opcode, tuple[str, Callable[..., Operand]]] = {
    **dict.fromkeys(_SIGNED, ("divide", _instruction("sdiv"))),
    **dict.fromkeys((opcodes.UDIV, opcodes.UREM), ("divide.unsigned", _instruction("udiv"))),
    opcodes.WIDE_UDIV: ("divide.wide", divide_wide),
}


class Division:
    """Divides as doubles while that is exact for every lane, and otherwise a lane at a time."""

    def __init__(self, warp: Warp, ranges: Ranges, arithmetic: Arithmetic) -> None:
        self._warp = warp
        self._code = warp.code
        self._ranges = ranges
        self._arithmetic = arithmetic
        self._buffers: list[Variable] = []

    def compute(self, op: Op, vectors: Sequence[Operand]) -> Operand:
        """Writes a quotient or a remainder. The dividend is one vector, or the two of a double cell."""
        code, warp = self._code, self._warp
        number = integer_of(op.args[-1])
        if number is not None and number > 0 and number.bit_count() == 1 and op.opcode is not opcodes.WIDE_UDIV:
            if op.opcode in _SIGNED and self._ranges.of(op.args[0]).low < 0:
                return self._arithmetic.compute(op, vectors)
            if op.opcode in _REMAINDERS:
                return code.binary("and", vectors[0], number - 1)
            return code.binary("lshr", vectors[0], number.bit_length() - 1)
        cells = [warp.fill_inactive(each, 0) for each in vectors[:-1]]
        dividends, divisors = cells[0], warp.fill_inactive(vectors[-1], 1)
        quotients, done = code.variable(dividends.type), code.label("divided")
        if is_large := self._is_large(op, cells):
            with code.leaving_if(code.any(is_large), expected=False):
                code.set(quotients, self._divide_each_lane(op, [*cells, divisors]))
                code.jump(done)
        are_signed = op.opcode in _SIGNED or self._ranges.of(op.args[-1]).low >= 0
        numerators = code.cast("sitofp", dividends, DOUBLE)
        ratios = code.binary("fdiv", numerators, code.cast("sitofp" if are_signed else "uitofp", divisors, DOUBLE))
        code.set(quotients, code.cast("fptosi", ratios, I64))
        code.continue_at(done)
        if op.opcode not in _REMAINDERS:
            return code.get(quotients)
        return code.binary("sub", dividends, code.binary("mul", code.get(quotients), divisors))

    def _is_large(self, op: Op, cells: Sequence[Operand]) -> Operand | None:
        """Which lanes' dividends are too large to divide as doubles, or None if none can be."""
        code, known = self._code, self._ranges.of(op.args[0])
        if op.opcode is opcodes.WIDE_UDIV:
            low, high = cells
            return code.compare("ne", code.binary("or", code.binary("and", low, -_EXACT_IN_A_DOUBLE), high), 0)
        if op.opcode not in _SIGNED:
            is_small = known.within(range(_EXACT_IN_A_DOUBLE))
            return None if is_small else code.compare("uge", cells[0], _EXACT_IN_A_DOUBLE)
        if max(-known.low, known.high) < _EXACT_IN_A_DOUBLE:
            return None
        return code.compare("uge", code.binary("add", cells[0], _EXACT_IN_A_DOUBLE), 2 * _EXACT_IN_A_DOUBLE)

    def _divide_each_lane(self, op: Op, vectors: Sequence[Operand]) -> Operand:
        code, warp = self._code, self._warp
        while len(self._buffers) < len(vectors):
            self._buffers.append(code.variable(vectors[0].type))
        buffers = self._buffers[: len(vectors)]
        for buffer, vector in zip(buffers, vectors, strict=True):
            code.set(buffer, vector)
        name, divide = _DIVIDERS[op.opcode]
        function = lane_loops.mapper(code.module, name, len(vectors), divide)
        code.call(VOID, function, warp.bits(warp.mask), *(buffer.address for buffer in buffers))
        return code.get(buffers[0])
