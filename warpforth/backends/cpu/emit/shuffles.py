"""Writes shuffles and ballots. A kernel that has them has vectors of a whole warp, or of all that was launched."""

import math
import operator
from functools import cached_property

from warpforth.backends.cpu.analysis.shapes import is_broadcast
from warpforth.backends.cpu.emit import lane_loops
from warpforth.backends.cpu.emit.warp import Form, Lanes, Warp
from warpforth.backends.llvm.text import I64, VOID, Operand, Variable, constant, integer, vector
from warpforth.ir import opcodes
from warpforth.ir.nodes import Op, integer_of
from warpforth.limits import WARP

_SOURCES = {
    opcodes.SHFL_UP: ("sub", operator.sub),
    opcodes.SHFL_DOWN: ("add", operator.add),
    opcodes.SHFL_XOR: ("xor", operator.xor),
}
# What an ended or absent lane gives is unspecified, so it should not look right by luck.
_POISON_INTEGER = -0x2152_4111


class Shuffles:
    def __init__(self, warp: Warp) -> None:
        self._warp = warp
        self._code = warp.code

    def ballot(self, votes: Form) -> Operand:
        warp = self._warp
        return warp.bits(self._code.binary("and", warp.vector(votes), warp.mask))

    def shuffle(self, op: Op, value: Form, selector: Form) -> Form:
        code, warp, lanes = self._code, self._warp, self._warp.layout.lanes
        if isinstance(value, Operand):
            return value if isinstance(selector, Operand) else Lanes(warp.vector(value))
        own = warp.vector(value)
        poison = _POISON_INTEGER if own.type.element == "i64" else math.nan
        whole = code.concatenate([warp.fill_inactive(own, poison), *[constant(own.type, poison)] * (WARP // lanes - 1)])
        if (number := integer_of(op.args[1])) is not None:
            if is_broadcast(op):
                return code.lane(whole, number)
            sources = [
                _SOURCES[op.opcode][1](lane, number) if op.opcode in _SOURCES else number for lane in range(lanes)
            ]
            return Lanes(code.pick(whole, [each if each in range(WARP) else lane for lane, each in enumerate(sources)]))
        if op.opcode is opcodes.SHFL and isinstance(selector, Operand):
            chosen = code.splat(code.lane(whole, code.binary("and", selector, WARP - 1)), lanes)
            return Lanes(code.select(code.compare("ult", selector, WARP), chosen, own))
        return Lanes(self._permute(op, whole, warp.vector(selector)))

    def _permute(self, op: Op, whole: Operand, selectors: Operand) -> Operand:
        """Writes a shuffle whose source lanes are known only at run time."""
        code, own = self._code, vector(I64, range(self._warp.layout.lanes))
        sources = code.binary(_SOURCES[op.opcode][0], own, selectors) if op.opcode in _SOURCES else selectors
        bits = integer(4 if whole.type.element == "float" else 8)
        values, results = self._buffers
        code.set(values, code.cast("zext", code.cast("bitcast", whole, bits), I64))
        code.set(results, code.select(code.compare("ult", sources, WARP), sources, own))
        code.call(
            VOID, lane_loops.permuter(code.module), self._warp.bits(self._warp.mask), values.address, results.address
        )
        return code.cast("bitcast", code.cast("trunc", code.get(results), bits), whole.type)

    @cached_property
    def _buffers(self) -> list[Variable]:
        return [self._code.variable(I64.times(lanes)) for lanes in (WARP, self._warp.layout.lanes)]
