"""Decides whether a value's kind meets what a word needs."""

from warpforth import limits
from warpforth.dtypes import TILES
from warpforth.frontend.checks import tile_rules
from warpforth.frontend.kinds import (
    ZERO,
    BaseKind,
    Kind,
    arrays_of,
    dtype_of,
    is_float,
    is_generic,
    is_integer,
    is_integral,
    is_mixed,
    space_of,
)
from warpforth.frontend.summary import Constraint
from warpforth.ir.types import Array, Precision, Space
from warpforth.words.word import ELEMENTS_AT_ONCE, Need

# The memory spaces that each need accepts. Private arrays have no words of their own, and use the global ones.
SPACES: dict[Need | None, tuple[Space, ...]] = {
    Need.GLOBAL_ADDRESS: (Space.GLOBAL, Space.PRIVATE),
    Need.SHARED_ADDRESS: (Space.SHARED,),
    Need.ADDRESS: tuple(Space),
}


def violation(kind: Kind, need: Need | None, precision: Precision) -> str | None:
    """Returns the diagnostic code if a value of this kind does not meet the need. A need of None is a merge's."""
    if need is None:
        wrong = is_mixed(kind)
    elif need is Need.FLOAT:
        wrong = (is_integral(kind) and kind != ZERO) or (precision.is_single and BaseKind.BITS in kind)
    elif need in ELEMENTS_AT_ONCE:
        if dtype := dtype_of(kind):
            is_too_wide = dtype not in TILES and dtype.size * ELEMENTS_AT_ONCE[need] > limits.WIDEST_ACCESS
            return "limit-exceeded" if is_too_wide else None
        return None if is_generic(kind) or BaseKind.UNKNOWN in kind else "unknown-array"
    elif need in SPACES:
        if space_of(kind) not in (None, *SPACES[need]) or is_in_either_space(kind):
            return "address-space"
        wrong = is_float(kind) or is_integer(kind)
    elif need in (Need.ANY, Need.ELEMENT) or need in tile_rules.NEEDS:
        wrong = False
    else:
        wrong = is_float(kind) or (need is Need.NUMBER and bool(arrays_of(kind)))
    return "type-mismatch" if wrong else None


def specialised(constraint: Constraint) -> Constraint:
    """Turns a `Need.ELEMENT` into the need for an integer or a float, once the address's array is known."""
    if constraint.need is not Need.ELEMENT or is_generic(constraint.address) or dtype_of(constraint.address) in TILES:
        return constraint
    dtype = dtype_of(constraint.address)
    if dtype is None:
        return Constraint(constraint.kind, Need.ANY, constraint.word)
    return Constraint(constraint.kind, Need.FLOAT if dtype.is_float else Need.INTEGER, constraint.word)


def is_in_either_space(kind: Kind) -> bool:
    """Whether an address is in one memory space on some paths, and in another on others."""
    return len({each.space for each in kind if isinstance(each, Array)}) > 1
