"""Writes shuffles and votes. A kernel that has them has vectors of a whole warp, or of all that was launched."""

import math
import operator
from functools import cached_property

from warpforth.backends.cpu.analysis.shapes import is_broadcast
from warpforth.backends.cpu.emit import lane_loops
from warpforth.backends.cpu.emit.warp import Form, Lanes, Warp
from warpforth.backends.llvm.text import I64, VOID, Operand, Variable, constant, integer, vector
from warpforth.ir import opcodes
from warpforth.ir.nodes import Op, group_size, integer_of
from warpforth.limits import WARP

_SOURCES = {
    opcodes.SHFL_UP: ("sub", operator.sub),
    opcodes.SHFL_DOWN: ("add", operator.add),
    opcodes.SHFL_XOR: ("xor", operator.xor),
}
# What an ended or absent lane gives is unspecified, so it should not look right by luck.
_POISON_INTEGER = -0x2152_4111


def lanes_of_active_groups(warp: Warp, size: int) -> Operand:
    """The mask of every lane that shares an aligned group of `size` with an active one."""
    code, bits = warp.code, warp.bits(warp.mask)
    for step in range(size.bit_length() - 1):  # gathers each group's bits into its first
        bits = code.binary("or", bits, code.binary("lshr", bits, 1 << step))
    firsts = code.binary("and", bits, sum(1 << lane for lane in range(0, WARP, size)))
    return warp.mask_of(code.binary("mul", firsts, 2**size - 1))


class Shuffles:
    def __init__(self, warp: Warp) -> None:
        self._warp = warp
        self._code = warp.code

    def ballot(self, op: Op, votes: Form) -> Form:
        code, warp, size = self._code, self._warp, group_size(op)
        bits = warp.bits(code.binary("and", warp.vector(votes), warp.mask))
        if size >= warp.layout.lanes:
            return bits
        firsts = vector(I64, [lane & -size for lane in range(warp.layout.lanes)])
        return Lanes(code.binary("and", code.binary("lshr", warp.vector(bits), firsts), 2**size - 1))

    def match_any(self, value: Form) -> Form:
        """Writes a loop that takes one turn for each distinct value."""
        code, warp = self._code, self._warp
        if isinstance(value, Operand):
            return warp.bits(warp.mask)
        values, turn = warp.vector(value), code.label("match")
        masks, unmatched = code.variable(values.type, 0), code.variable(warp.mask_type, warp.mask)
        code.continue_at(turn)
        waiting = code.get(unmatched)
        wanted = warp.vector(code.lane(values, warp.first_lane(waiting)))
        peers = code.binary("and", code.compare("eq", values, wanted), waiting)
        code.set(masks, code.select(peers, warp.vector(warp.bits(peers)), code.get(masks)))
        waiting = code.binary("xor", waiting, peers)
        code.set(unmatched, waiting)
        code.jump_if(code.any(waiting), turn)
        return Lanes(code.get(masks))

    def shuffle(self, op: Op, value: Form, selector: Form) -> Form:
        code, warp, lanes = self._code, self._warp, self._warp.layout.lanes
        if isinstance(value, Operand):
            return value if isinstance(selector, Operand) else Lanes(warp.vector(value))
        own = warp.vector(value)
        if own.type.element != "i64":  # LLVM would merge a transposition's steps into several times the shuffles
            own = code.intrinsic("arithmetic.fence", own)
        poison = _POISON_INTEGER if own.type.element == "i64" else math.nan
        whole = code.concatenate([warp.fill_inactive(own, poison), *[constant(own.type, poison)] * (WARP // lanes - 1)])
        if (number := integer_of(op.args[1])) is not None:
            if is_broadcast(op):
                return code.lane(whole, number)
            return Lanes(code.pick(whole, [_source_of(op, lane, number) for lane in range(lanes)]))
        if op.opcode is opcodes.SHFL and isinstance(selector, Operand) and group_size(op) == WARP:
            chosen = code.splat(code.lane(whole, code.binary("and", selector, WARP - 1)), lanes)
            return Lanes(code.select(code.compare("ult", selector, WARP), chosen, own))
        return Lanes(self._permute(op, whole, warp.vector(selector)))

    def _permute(self, op: Op, whole: Operand, selectors: Operand) -> Operand:
        """Writes a shuffle whose source lanes are known only at run time."""
        code, lanes, size = self._code, range(self._warp.layout.lanes), group_size(op)
        own = vector(I64, [lane % size for lane in lanes])
        sources = code.binary(_SOURCES[op.opcode][0], own, selectors) if op.opcode in _SOURCES else selectors
        sources = code.select(code.compare("ult", sources, size), sources, own)
        if size < WARP:
            sources = code.binary("or", sources, vector(I64, [lane & -size for lane in lanes]))
        bits = integer(4 if whole.type.element == "float" else 8)
        values, results = self._buffers
        code.set(values, code.cast("zext", code.cast("bitcast", whole, bits), I64))
        code.set(results, sources)
        code.call(
            VOID, lane_loops.permuter(code.module), self._warp.bits(self._warp.mask), values.address, results.address
        )
        return code.cast("bitcast", code.cast("trunc", code.get(results), bits), whole.type)

    @cached_property
    def _buffers(self) -> list[Variable]:
        return [self._code.variable(I64.times(lanes)) for lanes in (WARP, self._warp.layout.lanes)]


def _source_of(op: Op, lane: int, selector: int) -> int:
    """The lane whose value a shuffle with a constant selector gives to `lane`."""
    size = group_size(op)
    source = _SOURCES[op.opcode][1](lane % size, selector) if op.opcode in _SOURCES else selector
    return (lane & -size) + source if source in range(size) else lane
