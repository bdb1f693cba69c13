"""Turns 32-bit rotations that are written with two shifts into single operations.

LLVM finds only some of them, since a cell's shift by 32 or more is defined and a 32-bit one's is not.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.analysis.widths import LOW_HALF, UNSIGNED, Widths
from warpforth.ir.nodes import Const, Node, Op, Value, integer_of, ops_in
from warpforth.ir.opcodes import Opcode
from warpforth.ir.passes.rewrite import Rewriter

_WIDTH = 32
_JOINING = (opcodes.OR, opcodes.XOR, opcodes.ADD)  # which agree on operands that have no bit in common
_DEEPEST_COMPARISON = 4


class _Rotation(NamedTuple):
    """Two shifts of one value, in opposite directions, whose counts add up to 32."""

    opcode: Opcode
    distance: Value
    right_shift: Op
    is_cut: bool  # whether the left shift is masked to 32 bits
    wraps: bool  # whether the other count is taken modulo 32


def recognise_rotations(body: list[Node], ranges_of: Callable[[Sequence[Node]], Ranges]) -> list[Node]:
    """`ranges_of` analyses a graph, and is called only if some operations have the form of a rotation."""
    ops = ops_in(body)
    if not any(op.opcode is opcodes.SHL for op in ops):
        return body
    joins = (op for op in ops if op.opcode in _JOINING)
    candidates = {op: rotation for op in joins for rotation in _rotations(op)}
    if not candidates:
        return body
    ranges = ranges_of(body)
    widths = Widths(body, ranges)
    proved = {
        op: rotation
        for op, rotation in candidates.items()
        if (rotation.is_cut or widths.demanded(op) <= LOW_HALF)
        and ranges.of(rotation.right_shift.args[0]).within(UNSIGNED)
        and (not rotation.wraps or ranges.of(rotation.distance).within(range(_WIDTH)))
    }
    return _Rotator(proved, ranges).rewrite(body) if proved else body


def _rotations(join: Op) -> Iterator[_Rotation]:
    for high, low in (join.args, reversed(join.args)):
        left, right = _unmasked(high, LOW_HALF), _unmasked(low, LOW_HALF)
        if not (isinstance(left, Op) and left.opcode is opcodes.SHL):
            continue
        if not (isinstance(right, Op) and right.opcode in (opcodes.SHR, opcodes.ASHR)):
            continue
        if not _are_equal(_unmasked(left.args[0], LOW_HALF), _unmasked(right.args[0], LOW_HALF)):
            continue
        is_cut = isinstance(high, Op) and high.opcode is opcodes.AND and LOW_HALF in map(integer_of, high.args)
        for opcode, first, second in ((opcodes.ROTL32, left, right), (opcodes.ROTR32, right, left)):
            count, rest = first.args[1], second.args[1]
            # With a count of 0, an arithmetic shift by 32 gives 0 too, as its operand is not negative.
            if _is_remainder(rest, count):
                yield _Rotation(opcode, count, right, is_cut, wraps=False)
            elif join.opcode is opcodes.OR and _is_wrapped_remainder(rest, count):
                yield _Rotation(opcode, count, right, is_cut, wraps=True)


def _unmasked(value: Value, kept: int) -> Value:
    """Looks through the masks that keep all of the bits in `kept`."""
    while isinstance(value, Op) and value.opcode is opcodes.AND:
        pairs = (value.args, value.args[::-1])
        inner = next((inner for inner, mask in pairs if (integer_of(mask) or 0) & kept == kept), None)
        if inner is None:
            break
        value = inner
    return value


def _is_remainder(rest: Value, count: Value) -> bool:
    """Whether `rest` is `32 - count`."""
    if (number := integer_of(count)) is not None:
        return 0 < number < _WIDTH and integer_of(rest) == _WIDTH - number
    if not (isinstance(rest, Op) and rest.opcode is opcodes.SUB):
        return False
    return integer_of(rest.args[0]) == _WIDTH and _are_equal(rest.args[1], count)


def _is_wrapped_remainder(rest: Value, count: Value) -> bool:
    """Whether `rest` is `-count` modulo 32."""
    if not (isinstance(rest, Op) and rest.opcode is opcodes.AND and _WIDTH - 1 in map(integer_of, rest.args)):
        return False
    negated = _unmasked(rest, _WIDTH - 1)
    if not (isinstance(negated, Op) and negated.opcode is opcodes.SUB and integer_of(negated.args[0]) in (0, _WIDTH)):
        return False
    return _are_equal(_unmasked(negated.args[1], _WIDTH - 1), _unmasked(count, _WIDTH - 1))


def _are_equal(a: Value, b: Value, depth: int = _DEEPEST_COMPARISON) -> bool:
    """Whether two integers are the same value, or are computed alike, as two uses of a param are."""
    if isinstance(a, Const):
        return integer_of(a) is not None and integer_of(a) == integer_of(b)
    if a is b or not (depth and isinstance(a, Op) and isinstance(b, Op)):
        return a is b
    is_alike = a.opcode is b.opcode and a.opcode.pure and a.attribute == b.attribute
    return is_alike and all(_are_equal(*pair, depth - 1) for pair in zip(a.args, b.args, strict=True))


class _Rotator(Rewriter):
    def __init__(self, rotations: dict[Op, _Rotation], ranges: Ranges) -> None:
        super().__init__()
        self._rotations = rotations
        self._ranges = ranges

    def rewrite_op(self, old: Op) -> Value:
        if (rotation := self._rotations.get(old)) is None:
            return super().rewrite_op(old)
        count = self.value(rotation.distance)
        rotated = self.op(rotation.opcode, self.value(rotation.right_shift.args[0]), count)
        if self._ranges.of(rotation.distance).within(range(_WIDTH + 1)):
            return rotated
        # With any other count, both shifts leave zeros in the low half.
        return self.op(opcodes.SELECT, self.op(opcodes.ULT, count, _WIDTH + 1), rotated, 0)
