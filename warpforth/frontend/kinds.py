"""What a cell holds: an integer, a float, or an address and the array that it points into.

A kind is a set of alternatives, one for each way that a value can have come about. Inside a
definition an alternative may refer to the word's inputs, which is what makes words generic.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from warpforth.dtypes import ACCUMULATOR, F64, HALVES, I64, TILES, DType, Role, Tile
from warpforth.ir import opcodes
from warpforth.ir.analysis.dataflow import settle
from warpforth.ir.attributes import Access, TileLoad
from warpforth.ir.nodes import Call, Const, Node, Op, Value
from warpforth.ir.types import Array, Basic, Scalar, Space


class Plain(StrEnum):
    INT = "integer"
    FLOAT = "float"
    ZERO = "zero"  # a literal 0, which also serves as 0.0
    BITS = "bits"  # what `@` gives, where its array does not say more
    CELL = "cell"  # anything: a mistake hides what
    OPAQUE = "integer or address"  # arithmetic on a cell


class Input(NamedTuple):
    """Whatever the caller passes, this far from the top of its stack."""

    depth: int


class Sum(NamedTuple):
    """Additions and subtractions that involve inputs, any of which may turn out to be an address."""

    plus: frozenset[Input | Array]
    minus: frozenset[Input | Array]
    opaque: bool


class Element(NamedTuple):
    """Whatever the array holds that the caller makes this address point into, loaded as `role` says."""

    address: Input | Sum
    role: str = ""  # empty for an element; or an operand tile's role, `AS_CELL` or `AS_WIDE_CELL`


# What `@` loads. A wide cell has more bits than a float on the stack, as under `precision f32`.
AS_CELL, AS_WIDE_CELL = "cell", "wide cell"

Alternative = Plain | Array | Tile | Input | Sum | Element
Kind = frozenset[Alternative]

INT, FLOAT, ZERO, BITS, CELL, OPAQUE = (frozenset[Alternative]({plain}) for plain in Plain)
_NOTHING: Kind = frozenset()
_MOST_SUMS = 8
_MOST_TERMS = 16  # in a sum
# These may round or clamp an address.
_ADJUSTING = (opcodes.AND, opcodes.OR, opcodes.XOR, opcodes.SHL, opcodes.SHR, opcodes.ASHR, opcodes.MIN, opcodes.MAX)
_LIKE_AN_OPERAND = {opcodes.CAST_LIKE: 1, **dict.fromkeys((opcodes.PART, opcodes.ADVANCE, *opcodes.SHUFFLES), 0)}


def is_float(kind: Kind) -> bool:
    return Plain.FLOAT in kind and kind <= FLOAT | ZERO


def is_integer(kind: Kind) -> bool:
    """Certainly an integer, and so neither a float nor an address."""
    return kind <= INT | ZERO


def is_integral(kind: Kind) -> bool:
    """Certainly not a float."""
    return not any(
        isinstance(each, (Input, Element, Tile)) or each in (Plain.FLOAT, Plain.BITS, Plain.CELL) for each in kind
    )


def is_mixed(kind: Kind) -> bool:
    return Plain.FLOAT in kind and (Plain.INT in kind or Plain.OPAQUE in kind)


def is_generic(kind: Kind) -> bool:
    return any(isinstance(each, (Input, Sum, Element)) for each in kind)


def arrays_of(kind: Kind) -> frozenset[Array]:
    """The arrays that an address may point into. Empty if it is no address, or its space is uncertain."""
    arrays = frozenset(each for each in kind if isinstance(each, Array))
    return arrays if arrays == kind and len({array.space for array in arrays}) == 1 else frozenset()


def space_of(kind: Kind) -> Space | None:
    return next((array.space for array in arrays_of(kind)), None)


def dtype_of(kind: Kind) -> DType | None:
    """The element type of the arrays that an address may point into, if they are known and agree."""
    found = {array.dtype for array in arrays_of(kind)}
    return found.pop() if len(found) == 1 else None


def element_of(address: Kind, role: str = "") -> Kind:
    def element(each: Alternative) -> Alternative:
        if role in (AS_CELL, AS_WIDE_CELL) and not isinstance(each, (Input, Sum)):
            return _cell_of(each, role) if isinstance(each, Array) else Plain.BITS
        if isinstance(each, Array) and role:
            return Tile(Role(role), each.dtype) if each.dtype in HALVES else Plain.CELL
        if isinstance(each, Array):
            return TILES.get(each.dtype) or (Plain.FLOAT if each.dtype.is_float else Plain.INT)
        return Element(each, role) if isinstance(each, (Input, Sum)) else Plain.CELL

    return _shared(frozenset(map(element, address)))


@lru_cache(maxsize=1024)
def _shared(kind: Kind) -> Kind:
    """One object for equal kinds, since a set is larger than the operation that has it."""
    return kind


def _cell_of(array: Array, role: str) -> Plain:
    if array.dtype == I64 and array.space is Space.GLOBAL:
        return Plain.OPAQUE
    return Plain.FLOAT if array.dtype == F64 and role == AS_CELL else Plain.BITS


def tiles_of(kind: Kind) -> list[Tile]:
    return sorted(each for each in kind if isinstance(each, Tile))


def substitute(kind: Kind, inputs: Sequence[Kind]) -> Kind:
    """A callee's kind as its caller sees it. The last of `inputs` is the top of the stack."""

    def resolve(each: Alternative) -> Kind:
        if isinstance(each, Input):
            return inputs[-1 - each.depth]
        if isinstance(each, Element):
            return element_of(resolve(each.address), each.role)
        if not isinstance(each, Sum):
            return frozenset({each})
        total = OPAQUE if each.opaque else INT
        for term in each.plus:
            total = _combine(total, resolve(term), subtract=False)
        for term in each.minus:
            total = _combine(total, resolve(term), subtract=True)
        return total

    return _bounded(_NOTHING.union(*map(resolve, kind))) if is_generic(kind) else kind


def _combine(left: Kind, right: Kind, *, subtract: bool) -> Kind:
    if left is INT and right is INT:
        return INT
    return _shared(_bounded(frozenset(_combine_pair(a, b, subtract) for a in left for b in right)))


def _combine_pair(left: Alternative, right: Alternative, subtract: bool) -> Alternative:
    a, b = _as_sum(left), _as_sum(right)
    if isinstance(right, Array) and subtract:
        return Plain.OPAQUE if a.opaque or len(a.plus) > 1 else Plain.INT
    if isinstance(right, Array):
        return Plain.OPAQUE if isinstance(left, Array) else right
    if isinstance(left, Array) and not (subtract and b.plus):
        return left
    plus, minus = (a.plus | b.minus, a.minus | b.plus) if subtract else (a.plus | b.plus, a.minus | b.minus)
    opaque = a.opaque or b.opaque
    if len(plus) + len(minus) > _MOST_TERMS:
        return Plain.OPAQUE
    return Sum(plus, minus, opaque) if plus or minus else Plain.OPAQUE if opaque else Plain.INT


def _as_sum(each: Alternative) -> Sum:
    if isinstance(each, Sum):
        return each
    if isinstance(each, (Plain, Element, Tile)):
        is_a_cell = isinstance(each, Element) and each.role in (AS_CELL, AS_WIDE_CELL)
        return Sum(frozenset(), frozenset(), is_a_cell or each in (Plain.BITS, Plain.CELL, Plain.OPAQUE))
    return Sum(frozenset({each}), frozenset(), False)


def _bounded(kind: Kind) -> Kind:
    """Forgets sums where they multiply, so that a summary stays small whatever the word does."""
    if len(kind) > 1:
        sums = {each for each in kind if isinstance(each, Sum)}
        if len(sums) > _MOST_SUMS or (sums and Plain.OPAQUE in kind):
            return (kind - sums) | OPAQUE
    return kind


class Kinds:
    """The kind of every value of a graph, whether a word's or a whole kernel's."""

    def __init__(self, body: Sequence[Node], given: Mapping[Value, Kind]) -> None:
        self._known = dict(given)
        settle(body, self._visit, self._join, self.of)

    def of(self, value: Value) -> Kind:
        if isinstance(value, Const):
            return FLOAT if value.type is Basic.FLOAT else INT if value.value else ZERO
        return self._known.get(value, CELL)

    def of_cell(self, address: Value) -> Kind:
        """What `@` loads. To the compiler that is 64 bits, whatever their array."""
        return BITS

    def _visit(self, node: Node) -> None:
        if isinstance(node, Op):
            self._known[node] = self.result_of(node)
        elif isinstance(node, Call):
            inputs = [self.of(arg) for arg in node.args]
            for result, output in zip(node.results, node.callee.summary.outputs, strict=True):
                self._known[result] = substitute(output.kind, inputs)

    def _join(self, bound: Sequence[Value], args: Sequence[Value]) -> bool:
        grew = False
        for value, arg in zip(bound, args, strict=True):
            before, incoming = self._known.get(value, _NOTHING), self.of(arg)
            if not incoming <= before:
                self._known[value] = _bounded(before | incoming) if before else incoming
                grew |= self._known[value] != before
        return grew

    def result_of(self, op: Op) -> Kind:
        opcode = op.opcode
        if opcode is opcodes.ADD or opcode is opcodes.SUB:
            return _combine(self.of(op.args[0]), self.of(op.args[1]), subtract=opcode is opcodes.SUB)
        if opcode is opcodes.SELECT:
            return _bounded(self.of(op.args[1]) | self.of(op.args[2]))
        if opcode in opcodes.INT_AND_FLOAT_FORMS:
            return _bounded(self.of(op.args[0]) | self.of(op.args[1]))
        if opcode in _LIKE_AN_OPERAND:
            return self.of(op.args[_LIKE_AN_OPERAND[opcode]])
        if opcode is opcodes.TILE_MMA or opcode is opcodes.TILE_OF:
            return frozenset({ACCUMULATOR})
        if opcode is opcodes.TILE_LOAD:
            return element_of(self.of(op.args[0]), op.attribute_as(TileLoad).role)
        if opcode is opcodes.TILE_NARROW:
            return element_of(self.of(op.args[1]), Role.A)
        if opcode is opcodes.ADDRESS or opcode is opcodes.INDEX:
            return _shared(frozenset({op.attribute_as(Array)}))
        if opcode in opcodes.ACCESSES and op.attribute_as(Access).dtype is None:
            return element_of(self.of(op.args[-1]))
        if opcode is opcodes.LOAD and op.attribute_as(Access).dtype == I64:
            return self.of_cell(op.args[0])
        if opcode is opcodes.REINTERPRET:
            return OPAQUE
        if opcode is opcodes.LOAD:
            return FLOAT if op.attribute_as(Access).element_type.is_float else INT
        if opcode is opcodes.PARAM:
            return FLOAT if op.attribute_as(Scalar).dtype.is_float else INT
        if opcode in _ADJUSTING and not all(is_integer(self.of(arg)) for arg in op.args):
            return OPAQUE
        return FLOAT if opcode.result is Basic.FLOAT else INT
