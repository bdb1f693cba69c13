"""Strength reduction: gives a loop an induction pointer for each global address that has a run-time stride.

A step is then one instruction. Left to itself, LLVM spends two on each: it keeps a multiple of the stride for
every copy of an unrolled body.

A wavefront gets one for a constant stride too. It loads under a condition, where its copies could not share an address.
"""

from typing import NamedTuple

from warpforth.backends.nvptx.loop_hints import is_wavefront
from warpforth.dtypes import wrap
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import Counter, counter_of
from warpforth.ir.attributes import Bound, OffsetKind
from warpforth.ir.nodes import Block, Const, Loop, Node, Op, Value, integer_of, loops_in, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Pointer, Space

# Each pointer holds two registers for the whole loop.
_MAX_POINTERS = 4
_MAX_OPERATIONS_IN_AN_ADDRESS = 64


def carry_pointers(body: list[Node]) -> list[Node]:
    """Makes each such address a param of its loop, which the back edge advances."""
    loops = {loop: found for loop in loops_in(body) if (found := _strided_loop(loop))}
    return _PointerCarrier(loops).rewrite(body) if loops else body


class _Slope(NamedTuple):
    """What a value gains when the loop's index gains one: a number, times values that the loop does not change."""

    number: int
    factors: tuple[Value, ...] = ()

    def times(self, value: Value) -> "_Slope":
        number = integer_of(value)
        if number is None:
            return _Slope(self.number, (*self.factors, value))
        return _Slope(wrap(self.number * number), self.factors)


_INVARIANT = _Slope(0)


class _StridedLoop(NamedTuple):
    """The addresses of one loop that get induction pointers."""

    counter: Counter
    strides: dict[Op, _Slope]  # by address
    linear: set[Op]  # the loop's operations that have a slope
    is_speculative: bool  # whether an address may be outside its array, in an iteration that does not use it


def _strided_loop(loop: Loop) -> _StridedLoop | None:
    """Finds a loop's strided addresses, if it has a few.

    Their first values are computed before the loop. So only those that the body computes unconditionally count, except
    in a wavefront, where nothing is assumed of those values.
    """
    counter = counter_of(loop)
    if counter is None or (loop.unrolls and counter.trips()):
        return None
    is_speculative = is_wavefront(loop)
    nodes = list(walk(loop.body)) if is_speculative else loop.body
    addresses = [node.args[-1] for node in nodes if isinstance(node, Op) and node.opcode in opcodes.ACCESSES]
    if not any(map(_is_global, addresses)):
        return None
    slopes: dict[Value, _Slope | None] = {**dict.fromkeys(loop.params), counter.variable: _Slope(1)}
    sizes: dict[Value, int] = {}
    for node in nodes:
        if isinstance(node, Block):
            slopes.update(dict.fromkeys(node.results))
        elif isinstance(node, Op):
            sizes[node] = min(1 + sum(sizes.get(arg, 0) for arg in node.args), _MAX_OPERATIONS_IN_AN_ADDRESS)
            is_small = sizes[node] < _MAX_OPERATIONS_IN_AN_ADDRESS
            slopes[node] = _slope(node, [slopes.get(arg, _INVARIANT) for arg in node.args]) if is_small else None
    strides = {
        address: slope.times(counter.step)
        for address in addresses
        if isinstance(address, Op) and _is_global(address) and (slope := slopes.get(address))
        if slope.factors or (is_speculative and slope.number)
    }
    if not 0 < len(strides) <= _MAX_POINTERS or slopes.get(counter.step, _INVARIANT) is not _INVARIANT:
        return None
    linear = {value for value, slope in slopes.items() if slope and isinstance(value, Op)}
    return _StridedLoop(counter, strides, linear, is_speculative)


def _is_global(address: Value) -> bool:
    return isinstance(address.type, Pointer) and address.type.space is Space.GLOBAL


def _slope(op: Op, slopes: list[_Slope | None]) -> _Slope | None:
    """An operation's slope, given those of its operands. None unless it is linear in the index, with one term."""
    opcode, sloping = op.opcode, [n for n, slope in enumerate(slopes) if slope is not _INVARIANT]
    if not sloping:
        return _INVARIANT if opcode.pure or opcode is opcodes.BOUNDED else None
    if len(sloping) > 1 or (slope := slopes[side := sloping[0]]) is None:
        return None
    if opcode in (opcodes.ADD, opcodes.OFFSET) or (opcode in (opcodes.SUB, opcodes.BOUNDED) and side == 0):
        return slope
    if opcode is opcodes.SUB:
        return slope.times(Const(-1))
    return slope.times(op.args[1 - side]) if opcode is opcodes.MUL else None


class _PointerCarrier(Rewriter):
    def __init__(self, loops: dict[Loop, _StridedLoop]) -> None:
        super().__init__()
        self._loops = loops
        self._pointers: dict[Op, Value] = {}

    def rewrite_op(self, old: Op) -> Value:
        return self._pointers.get(old) or super().rewrite_op(old)

    def copy_loop(self, old: Loop) -> None:
        if (strided := self._loops.get(old)) is None:
            return super().copy_loop(old)
        site, firsts = self.site, [self._at_first(address, strided) for address in strided.strides]
        distances = [self._distance(stride, strided) for stride in strided.strides.values()]
        pointers = [self._pointers.setdefault(address, Value(address.type)) for address in strided.strides]
        super().copy_loop(old)
        new = self.body[-1]
        assert isinstance(new, Loop)
        new.params += pointers
        new.inits += firsts
        if back_edge := new.back_edge:
            for pointer, distance in zip(pointers, distances, strict=True):
                following = Op(opcodes.OFFSET, [pointer, distance], pointer.type, OffsetKind.LOOP_STRIDE, site)
                new.body.insert(-1, following)
                back_edge.args.append(following)
        return None

    def _at_first(self, old: Value, strided: _StridedLoop) -> Value:
        """Computes, before the loop, what a value is in its first iteration."""
        if isinstance(old, Op) and old in strided.linear:
            args = [self._at_first(arg, strided) for arg in old.args]
            if strided.is_speculative and old.opcode is opcodes.BOUNDED:
                return args[0]
            is_dropped = strided.is_speculative and isinstance(old.attribute, (Bound, OffsetKind))
            return self.op(old.opcode, *args, attribute=None if is_dropped else old.attribute, type=old.type)
        return self.value(strided.counter.start if old is strided.counter.variable else old)

    def _distance(self, stride: _Slope, strided: _StridedLoop) -> Value:
        product, *others = (self._at_first(factor, strided) for factor in stride.factors or [Const(1)])
        for other in others:
            product = self.op(opcodes.MUL, product, other)
        return self.op(opcodes.MUL, product, stride.number)
