"""Decides whether a value's kind meets what a word needs."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from warpforth import limits
from warpforth.dtypes import I64, TILES
from warpforth.frontend.block_kinds import NumberIn
from warpforth.frontend.checks import record_rules, tile_rules
from warpforth.frontend.checks.access_types import contradiction
from warpforth.frontend.kinds import (
    UNKNOWN_KIND,
    ZERO,
    BaseKind,
    Element,
    Input,
    Kind,
    arrays_of,
    dtype_of,
    is_float,
    is_generic,
    is_integer,
    is_integral,
    is_mixed,
    space_of,
    substitute,
)
from warpforth.frontend.summary import Constraint
from warpforth.ir.types import Array, Precision, Space
from warpforth.words.arrays import ArrayWord
from warpforth.words.records import FieldWord
from warpforth.words.word import ELEMENTS_AT_ONCE, Need, Primitive, RawAccess, Word

# The memory spaces that each need accepts. Private arrays have no words of their own, and use the global ones.
SPACES: dict[Need | None, tuple[Space, ...]] = {
    Need.GLOBAL_ADDRESS: (Space.GLOBAL, Space.PRIVATE),
    Need.SHARED_ADDRESS: (Space.SHARED,),
    Need.ADDRESS: tuple(Space),
}
_TAKING_ANY_SUM = (Need.INTEGER, Need.ANY, Need.TILE_OR_ANY)


def violation(kind: Kind, need: Need | None, precision: Precision) -> str | None:
    """Returns the diagnostic code if a value of this kind does not meet the need. A need of None is a merge's."""
    if need is None:
        wrong = is_mixed(kind)
    elif need is Need.FLOAT:
        wrong = (is_integral(kind) and kind != ZERO) or (precision.is_single and BaseKind.BITS in kind)
    elif need in ELEMENTS_AT_ONCE:
        if dtype := dtype_of(kind):
            if need is Need.INTEGER_ARRAY and dtype.is_float:
                return "type-mismatch"
            is_too_wide = (
                not dtype.is_record
                and dtype not in TILES
                and dtype.size * ELEMENTS_AT_ONCE[need] > limits.WIDEST_ACCESS
            )
            return "limit-exceeded" if is_too_wide else None
        is_undecided = is_generic(kind) or BaseKind.UNKNOWN in kind or BaseKind.SAVED in kind
        return None if is_undecided else "unknown-array"
    elif need in SPACES:
        if space_of(kind) not in (None, *SPACES[need]) or is_in_either_space(kind):
            return "address-space"
        wrong = is_float(kind) or is_integer(kind)
    elif need in (Need.ANY, Need.ELEMENT) or need in tile_rules.NEEDS:
        wrong = False
    else:
        wrong = is_float(kind) or (need is Need.PLAIN_INTEGER and bool(arrays_of(kind)))
    return "type-mismatch" if wrong else None


def _specialised(constraint: Constraint) -> Constraint:
    """Turns a `Need.ELEMENT` into the need for an integer or a float, once the address's array is known."""
    if constraint.need is not Need.ELEMENT:
        return constraint
    dtype = dtype_of(constraint.address)
    if dtype in TILES or (dtype is None and is_generic(constraint.address)):
        return constraint
    if dtype is None or dtype.is_record:
        return Constraint(constraint.kind, Need.ANY, constraint.word)
    return Constraint(constraint.kind, Need.FLOAT if dtype.is_float else Need.INTEGER, constraint.word)


def at_call(constraint: Constraint, inputs: Sequence[Kind]) -> Constraint:
    """Rewrites one of a callee's constraints in terms of the kinds that a call passes."""
    kind, need, word, address, moved = constraint
    return _specialised(Constraint(substitute(kind, inputs), need, word, substitute(address, inputs), moved))


def is_in_either_space(kind: Kind) -> bool:
    """Whether an address is in one memory space on some paths, and in another on others."""
    return len({each.space for each in kind if isinstance(each, Array)}) > 1


@lru_cache(maxsize=4096)
def depends_on_callers(constraint: Constraint) -> bool:
    """Whether some inputs to the definition could violate a constraint inside it."""
    kind, need = constraint.kind, constraint.need
    if need is Need.BLOCK_TILE or not is_generic(kind | constraint.address):
        return False
    if need in _TAKING_ANY_SUM and not any(isinstance(each, (Input, Element, NumberIn)) for each in kind):
        return False
    return need is not None or len(kind) > 1


class Requirements(NamedTuple):
    """The constraints that one use of a built-in word puts on its inputs."""

    inputs: tuple[Constraint, ...]  # one for each input, with the top last
    access: Constraint | None  # that a `RawAccess` agrees with its array's type, or that `X[]@`'s holds numbers
    are_settled: bool  # whether all are met whatever a caller passes, so that there is nothing to report or to defer


@lru_cache(maxsize=4096)  # a file uses few distinct combinations, many times each
def requirements(word: Word, kinds: tuple[Kind, ...], precision: Precision) -> Requirements:
    """Returns what a built-in word requires of inputs of these kinds."""
    needs = word.needs if isinstance(word, Primitive) else [Need.INTEGER] * len(kinds)
    record = word.member.record if isinstance(word, FieldWord) else None
    inputs = tuple(
        _specialised(Constraint(kind, need, word.name, _related_kind(word, kinds, need), record))
        for kind, need in zip(kinds, needs, strict=True)
    )
    is_open = any(
        depends_on_callers(each)
        or tile_rules.mismatch(each)
        or record_rules.mismatch(each)
        or violation(each.kind, each.need, precision)
        for each in inputs
    )
    if isinstance(word, ArrayWord) and word.array.dtype.is_record and word.outputs != ["addr"]:
        return Requirements(inputs, Constraint(frozenset({word.array}), Need.ARRAY, word.name), are_settled=False)
    if not isinstance(word, RawAccess):
        return Requirements(inputs, None, are_settled=not is_open)
    access = _access_constraint(word, kinds)
    is_open = is_open or depends_on_callers(access) or contradiction(access, precision) is not None
    return Requirements(inputs, access, are_settled=not is_open)


def _related_kind(word: Word, kinds: Sequence[Kind], need: Need) -> Kind:
    """Returns the kind of the other operand that a need depends on, for `Constraint.address`."""
    if need is Need.ELEMENT:
        return frozenset({word.array}) if isinstance(word, ArrayWord) else kinds[-1]
    if need is Need.MOVE_TARGET:
        return kinds[0]
    return kinds[-2] if need is Need.TILE_B else frozenset()


def _access_constraint(word: RawAccess, kinds: Sequence[Kind]) -> Constraint:
    stored: Kind = frozenset()
    if len(kinds) > 1:
        # Only for `!` and a copy does the kind of what is stored matter here.
        stored = kinds[0] if word.moved in (None, I64) else UNKNOWN_KIND
    return Constraint(stored, Need.DECLARED_TYPE, word.name, address=kinds[-1], moved=word.moved)
