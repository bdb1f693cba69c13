"""Kinds, the checker's types: whether a value is an integer, a float, a tile, or an address into some array.

A kind is a set of alternatives, one for each way in which the value may have been made. Inside a definition an
alternative may refer to the word's inputs, which makes the word generic.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from warpforth.dtypes import ACCUMULATOR, F64, HALVES, I64, TILES, U64, DType, Role, Tile
from warpforth.frontend import block_kinds
from warpforth.frontend.base_kinds import BaseKind as BaseKind
from warpforth.frontend.base_kinds import Input as Input
from warpforth.frontend.block_kinds import BlockKind, GenericBlockKind, NumberIn, PartOf, SumLike
from warpforth.ir import opcodes
from warpforth.ir.analysis.dataflow import settle
from warpforth.ir.attributes import Access, Member, TileLoad
from warpforth.ir.block_tiles import Pipe, PipeEnd
from warpforth.ir.nodes import Call, Const, Node, Op, Value, integer_of
from warpforth.ir.types import Array, Basic, Scalar, Space


class Sum(NamedTuple):
    """The kind of a sum or difference that involves inputs, any of which may turn out to be an address."""

    plus: "frozenset[Input | Array | InField]"
    minus: "frozenset[Input | Array | InField]"
    opaque: bool  # whether another term is `OPAQUE`


class InField(NamedTuple):
    """The kind of an address in a field, of a record whose own address depends on the inputs."""

    record: "Input | Sum | InField"
    member: Member

    @property
    def dtype(self) -> DType:
        return self.member.field.dtype


class Element(NamedTuple):
    """The kind of what is loaded through an address that depends on the inputs. `role` says how it is loaded."""

    address: Input | Sum | InField
    role: str = ""  # empty for an element; or an operand tile's role, `AS_CELL` or `AS_WIDE_CELL`


# The roles of a load by `@`. A wide cell has more bits than a float on the stack, as under `precision f32`.
AS_CELL, AS_WIDE_CELL = "cell", "wide cell"

Alternative = BaseKind | Array | Tile | BlockKind | Input | Sum | InField | Element | GenericBlockKind | NumberIn
Kind = frozenset[Alternative]

INT, FLOAT, ZERO, BITS, UNKNOWN_KIND, OPAQUE, _ = (frozenset[Alternative]({plain}) for plain in BaseKind)
# Operations whose result may have the kind of either of two operands.
MERGING_OPCODES = frozenset({opcodes.SELECT, *opcodes.INT_AND_FLOAT_FORMS})
_NOTHING: Kind = frozenset()
_INTEGERS, _FLOATS = INT | ZERO, FLOAT | ZERO
_GENERIC = frozenset({Input, Sum, InField, Element, PartOf, SumLike, NumberIn})
_MAY_BE_ADDRESSES = (BaseKind.BITS, BaseKind.UNKNOWN, BaseKind.OPAQUE, BaseKind.SAVED)
_NOT_SURELY_INTEGRAL = Input | Element | Tile | BlockKind | GenericBlockKind | NumberIn
_NOT_A_TERM = BaseKind | Element | Tile | BlockKind | GenericBlockKind | NumberIn
_MAX_SUMS = 8
_MAX_TERMS = 16  # in a sum
# Operations that may round or clamp an address.
_ADDRESS_ADJUSTING = (
    opcodes.AND,
    opcodes.OR,
    opcodes.XOR,
    opcodes.SHL,
    opcodes.SHR,
    opcodes.ASHR,
    opcodes.MIN,
    opcodes.MAX,
    opcodes.UMIN,
    opcodes.UMAX,
)
# Operations whose result has the kind of one operand, with that operand's position.
_KIND_FROM_OPERAND = {opcodes.CAST_LIKE: 1, **dict.fromkeys((opcodes.PART, opcodes.ADVANCE, *opcodes.SHUFFLES), 0)}
_BLOCK_TILE_OPCODES = frozenset(
    {opcodes.PIPE, opcodes.STAGE, opcodes.PANEL, opcodes.TRANSPOSED, opcodes.PANEL_LOAD, opcodes.ELEMENT}
    | {opcode for opcode in opcodes.ROLE_WIDE if opcode.result is not Basic.VOID}
)
# Those whose result's kind does not follow from the opcode alone.
_WITH_RULES = frozenset(
    {opcodes.ADD, opcodes.SUB, opcodes.ADDRESS, opcodes.INDEX, opcodes.FIELD, opcodes.LEAVE_FIELD, opcodes.REINTERPRET}
    | {opcodes.TILE_MMA, opcodes.TILE_OF, opcodes.TILE_LOAD, opcodes.TILE_NARROW, opcodes.LOAD, opcodes.PARAM}
    | {*MERGING_OPCODES, *_KIND_FROM_OPERAND, *_BLOCK_TILE_OPCODES, *opcodes.ACCESSES, *_ADDRESS_ADJUSTING}
)


def is_float(kind: Kind) -> bool:
    """Whether the value is certainly a float."""
    return FLOAT <= kind <= _FLOATS


def is_integer(kind: Kind) -> bool:
    """Whether the value is certainly an integer, and so neither a float nor an address."""
    return kind <= _INTEGERS


def is_integral(kind: Kind) -> bool:
    """Whether the value is certainly an integer or an address."""
    return not any(
        isinstance(each, _NOT_SURELY_INTEGRAL) or each in (BaseKind.FLOAT, BaseKind.BITS, BaseKind.UNKNOWN)
        for each in kind
    )


def is_mixed(kind: Kind) -> bool:
    """Whether the value is a float on some paths and an integer on others."""
    return BaseKind.FLOAT in kind and (BaseKind.INT in kind or BaseKind.OPAQUE in kind or BaseKind.SAVED in kind)


def is_generic(kind: Kind) -> bool:
    """Whether the kind depends on the word's inputs."""
    return not _GENERIC.isdisjoint(map(type, kind))


def arrays_of(kind: Kind) -> frozenset[Array]:
    """Returns the arrays that an address may point into: none if it may not be an address, or its space varies."""
    arrays = frozenset(each for each in kind if isinstance(each, Array))
    return arrays if arrays == kind and len({array.space for array in arrays}) == 1 else frozenset()


def space_of(kind: Kind) -> Space | None:
    return next((array.space for array in arrays_of(kind)), None)


def dtype_of(kind: Kind) -> DType | None:
    """Returns the element type of the arrays that an address may point into, if they are known and agree."""
    found = {array.dtype for array in arrays_of(kind)}
    if not found and all(isinstance(each, InField) for each in kind):
        found = {each.dtype for each in kind if isinstance(each, InField)}
    return found.pop() if len(found) == 1 else None


def element_of(address: Kind, role: str = "") -> Kind:
    """Returns the kind of what is loaded through an address. `role` is as in `Element`."""

    def element(each: Alternative) -> Alternative:
        if role in (AS_CELL, AS_WIDE_CELL) and not isinstance(each, (Input, Sum, InField)):
            return _cell_of(each, role) if isinstance(each, Array) else BaseKind.BITS
        if isinstance(each, Array) and role:
            return Tile(Role(role), each.dtype) if each.dtype in HALVES else BaseKind.UNKNOWN
        if isinstance(each, (Array, InField)) and not role:
            number = BaseKind.FLOAT if each.dtype.is_float else BaseKind.INT
            return BaseKind.UNKNOWN if each.dtype.is_record else TILES.get(each.dtype) or number
        return Element(each, role) if isinstance(each, (Input, Sum, InField)) else BaseKind.UNKNOWN

    return _interned(frozenset(map(element, address)))


def field_of(record: Kind, member: Member) -> Kind:
    """Returns the kind of a field's address, given that of its record's."""

    def field(each: Alternative) -> Alternative:
        if isinstance(each, (Array, InField)) and each.dtype != member.record:
            return BaseKind.UNKNOWN
        if isinstance(each, Array):
            return each.field(member.field)
        if isinstance(each, (Input, Sum, InField)):
            return InField(each, member)
        return BaseKind.SAVED if each is BaseKind.SAVED else BaseKind.UNKNOWN

    return _interned(frozenset(map(field, record)))


@lru_cache(maxsize=1024)
def _interned(kind: Kind) -> Kind:
    """Shares one object among equal kinds, since a frozenset takes more memory than the operation that has it."""
    return kind


def _cell_of(array: Array, role: str) -> BaseKind:
    if array.is_data:
        return BaseKind.SAVED
    if array.dtype == U64 or (array.dtype == I64 and array.space is Space.GLOBAL):
        return BaseKind.OPAQUE
    return BaseKind.FLOAT if array.dtype == F64 and role == AS_CELL else BaseKind.BITS


def tiles_of(kind: Kind) -> list[Tile]:
    return sorted(each for each in kind if isinstance(each, Tile))


def substitute(kind: Kind, inputs: Sequence[Kind]) -> Kind:
    """Rewrites a callee's kind in terms of the kinds that a caller passes. The last of `inputs` is the top."""

    if not is_generic(kind):
        return kind

    def resolve(each: Alternative) -> Kind:
        if isinstance(each, Input):
            return inputs[-1 - each.depth]
        if isinstance(each, Element):
            return element_of(resolve(each.address), each.role)
        if isinstance(each, InField):
            return field_of(resolve(each.record), each.member)
        if not isinstance(each, Sum):
            if type(each) in _GENERIC and isinstance(each, GenericBlockKind | NumberIn):
                return frozenset(block_kinds.substituted(each, resolve, _as_elements))
            return frozenset({each})
        total = OPAQUE if each.opaque else INT
        for term in each.plus:
            total = _combine(total, resolve(term), subtract=False)
        for term in each.minus:
            total = _combine(total, resolve(term), subtract=True)
        return total

    return _bounded(_NOTHING.union(*map(resolve, kind)))


def _combine(left: Kind, right: Kind, *, subtract: bool) -> Kind:
    """Returns the kind of a sum, or of a difference."""
    if left <= _INTEGERS and right <= _INTEGERS and left and right:
        return INT
    return _interned(_bounded(frozenset(_combine_pair(a, b, subtract) for a in left for b in right)))


def _combine_pair(left: Alternative, right: Alternative, subtract: bool) -> Alternative:
    a, b = _as_sum(left), _as_sum(right)
    if isinstance(right, (Array, InField)) and subtract:
        return BaseKind.OPAQUE if a.opaque or len(a.plus) > 1 else BaseKind.INT
    if isinstance(right, (Array, InField)):
        return BaseKind.OPAQUE if isinstance(left, (Array, InField)) else right
    if isinstance(left, (Array, InField)) and not (subtract and b.plus):
        return left
    if BaseKind.SAVED in (left, right) and not (a.plus or a.minus or b.plus or b.minus):
        return BaseKind.SAVED
    plus, minus = (a.plus | b.minus, a.minus | b.plus) if subtract else (a.plus | b.plus, a.minus | b.minus)
    opaque = a.opaque or b.opaque
    if len(plus) + len(minus) > _MAX_TERMS:
        return BaseKind.OPAQUE
    return Sum(plus, minus, opaque) if plus or minus else BaseKind.OPAQUE if opaque else BaseKind.INT


def _as_sum(each: Alternative) -> Sum:
    if isinstance(each, Sum):
        return each
    if isinstance(each, _NOT_A_TERM):
        is_a_cell = isinstance(each, Element) and each.role in (AS_CELL, AS_WIDE_CELL)
        return Sum(frozenset(), frozenset(), is_a_cell or each in _MAY_BE_ADDRESSES)
    return Sum(frozenset({each}), frozenset(), False)


def _bounded(kind: Kind) -> Kind:
    """Replaces a kind's sums by `OPAQUE` if there are too many, so that a summary stays small."""
    if len(kind) > 1:
        sums = {each for each in kind if isinstance(each, Sum)}
        if len(sums) > _MAX_SUMS or (sums and BaseKind.OPAQUE in kind):
            return (kind - sums) | OPAQUE
    return kind


class Kinds:
    """Infers the kind of every value in a graph, whether a word's or a whole kernel's."""

    def __init__(self, body: Sequence[Node], given: Mapping[Value, Kind]) -> None:
        self._known = dict(given)
        settle(body, self._visit, self._join, self.of)

    def of(self, value: Value) -> Kind:
        if type(value) is Const:
            return FLOAT if value.type is opcodes.FLOAT else INT if value.value else ZERO
        return self._known.get(value, UNKNOWN_KIND)

    def of_cell(self, address: Value) -> Kind:
        """Returns the kind of what `@` loads. The compiler takes it as 64 untyped bits, whatever the array."""
        return BITS

    def _visit(self, node: Node) -> None:
        if isinstance(node, Op):
            self._known[node] = self.result_of(node)
        elif isinstance(node, Call):
            inputs = [self.of(arg) for arg in node.args]
            for result, output in zip(node.results, node.callee.summary.outputs, strict=True):
                self._known[result] = substitute(output.kind, inputs)

    def _join(self, bound: Sequence[Value], args: Sequence[Value]) -> bool:
        """Adds the kinds of a branch's arguments to those of its target's values. Returns whether any grew."""
        grew = False
        for value, arg in zip(bound, args, strict=True):
            before, incoming = self._known.get(value, _NOTHING), self.of(arg)
            if not incoming <= before:
                self._known[value] = _bounded(before | incoming) if before else incoming
                grew |= self._known[value] != before
        return grew

    def result_of(self, op: Op) -> Kind:
        opcode = op.opcode
        if opcode not in _WITH_RULES:
            return FLOAT if opcode.result is opcodes.FLOAT else INT
        if opcode is opcodes.ADD or opcode is opcodes.SUB:
            return _combine(self.of(op.args[0]), self.of(op.args[1]), subtract=opcode is opcodes.SUB)
        if opcode is opcodes.SELECT:
            return _bounded(self.of(op.args[1]) | self.of(op.args[2]))
        if opcode in opcodes.INT_AND_FLOAT_FORMS:
            return _bounded(self.of(op.args[0]) | self.of(op.args[1]))
        if opcode in _KIND_FROM_OPERAND:
            return self.of(op.args[_KIND_FROM_OPERAND[opcode]])
        if opcode in _BLOCK_TILE_OPCODES:
            return _interned(frozenset(self._of_block_tiles(op)))
        if opcode is opcodes.TILE_MMA or opcode is opcodes.TILE_OF:
            return frozenset({ACCUMULATOR})
        if opcode is opcodes.TILE_LOAD:
            return element_of(self.of(op.args[0]), op.attribute_as(TileLoad).role)
        if opcode is opcodes.TILE_NARROW:
            return element_of(self.of(op.args[1]), Role.A)
        if opcode is opcodes.ADDRESS or opcode is opcodes.INDEX:
            return _interned(frozenset({op.attribute_as(Array)}))
        if opcode is opcodes.FIELD:
            return field_of(self.of(op.args[0]), op.attribute_as(Member))
        if opcode is opcodes.LEAVE_FIELD:
            return frozenset(each.whole if isinstance(each, Array) else each for each in self.of(op.args[0]))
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
        if opcode in _ADDRESS_ADJUSTING and not all(is_integer(self.of(arg)) for arg in op.args):
            return OPAQUE
        return FLOAT if opcode.result is opcodes.FLOAT else INT

    def _of_block_tiles(self, op: Op) -> Iterable[Alternative]:
        opcode, kinds = op.opcode, list(map(self.of, op.args))
        if isinstance(op.attribute, (Pipe, PipeEnd)):
            return [op.attribute]
        if opcode is opcodes.SUM_FILL:
            rows, columns = map(integer_of, op.args[1:])
            return [block_kinds.sum_of(each, rows, columns) for each in _as_elements(kinds[0])]
        if opcode is opcodes.END_EACH:
            return itertools.starmap(block_kinds.mapped, itertools.product(kinds[0], _as_elements(kinds[1])))
        if opcode is opcodes.MULTIPLY:
            return itertools.starmap(block_kinds.product, itertools.product(*kinds))
        deciding = kinds[-1 if opcode is opcodes.PANEL_LOAD else 0]
        return [block_kinds.derived(opcode, op.attribute, each) for each in deciding]


def _as_elements(kind: Kind) -> Kind:
    """The kinds of a sum's elements, if each is a value of this kind. A 0 takes the kind of any other path's."""
    if is_integral(kind):
        return INT
    if BaseKind.FLOAT in kind:
        return UNKNOWN_KIND if is_mixed(kind) else FLOAT
    return frozenset(BaseKind.INT if isinstance(each, (Sum, Array, InField)) else each for each in kind - ZERO)
