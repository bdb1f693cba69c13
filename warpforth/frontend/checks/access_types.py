"""Checks that a load or a store that names a type agrees with its array's type. If not, it is a `type-mismatch`."""

from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import BOOL, BYTES, F64, I64, U64, DType
from warpforth.frontend.kinds import ZERO, BaseKind, Kind, is_integral
from warpforth.frontend.summary import Constraint
from warpforth.ir.types import Array, Precision, Space
from warpforth.text import quoted

_IF_MEANT = "if you mean the bits, put `REINTERPRET` after the address"


class Contradiction(NamedTuple):
    """How an access disagrees with its array's type, and what to do about it."""

    mismatch: str  # the message, after the word's name
    help: str


def contradiction(constraint: Constraint, precision: Precision) -> Contradiction | None:
    """Checks a `Need.DECLARED_TYPE` constraint against each array that its address may point into."""
    for array in _arrays(constraint.address):
        holds = f"{quoted(array.name)} holds {array.dtype}"
        if constraint.moved is None:
            for source in _arrays(constraint.kind):
                if not _accepts(array, source.dtype) and not _accepts(source, array.dtype):
                    note = f"it copies bytes: `[]MOVE` converts, and {_IF_MEANT}"
                    return Contradiction(f"copies {source.dtype} from {quoted(source.name)}, but {holds}", note)
        elif not _accepts(array, constraint.moved) and not (
            constraint.kind and _differ_only_in_sign(array.dtype, constraint.moved)
        ):
            note = f"{_typed_words(array)}; {_IF_MEANT}"
            return Contradiction(
                f"moves {'a cell' if constraint.moved == I64 else constraint.moved}, but {holds}", note
            )
        elif constraint.moved == I64 and (found := _wrong_stored_kind(constraint.kind, array, precision)):
            return Contradiction(f"stores {found.mismatch}, but {holds}", found.help)
    return None


def _typed_words(array: Array) -> str:
    if array.dtype.is_record:
        return f"start from a field's word, such as {quoted(f'{array.dtype}.{array.dtype.fields[0].name}')}"
    if array.within:
        return "`[]@` and `[]!` follow the field's type"
    return f"`[]@`, `[]!` and {quoted(array.name + '[]')} follow the array's type"


def _arrays(kind: Kind) -> list[Array]:
    return sorted((each for each in kind if isinstance(each, Array)), key=str)


def _holds_anything(array: Array) -> bool:
    """Whether the array is untyped storage: bytes, or cells outside global memory."""
    if array.within:
        return array.dtype in BYTES and array.length != 1
    return array.dtype in BYTES or (array.dtype == I64 and array.space is not Space.GLOBAL)


def _differ_only_in_sign(a: DType, b: DType) -> bool:
    """Whether two types are integers of one width, which a store does not tell apart."""
    return a.size == b.size and not (a.is_float or b.is_float or a.is_record) and BOOL not in (a, b)


def _accepts(array: Array, moved: DType) -> bool:
    """Whether an access of the type `moved` is allowed on the array."""
    if moved == array.dtype or _holds_anything(array) or (array.dtype, moved) == (U64, I64):
        return True
    # The original WarpForth has only these two types, and packs narrower values into them.
    return array.dtype in (I64, F64) and ((moved.size < dtypes.CELL_BYTES and not array.within) or moved == I64)


def _wrong_stored_kind(stored: Kind, array: Array, precision: Precision) -> Contradiction | None:
    """Checks the value that a `!` stores. `!` converts nothing, so it must be of the kind that the array holds."""
    if array.is_data and BaseKind.FLOAT in stored:
        # Where floats have a stack of their own, this would store the integer below the float.
        return Contradiction("a float", "keep a float in an `FVARIABLE`, with `F!` and `F@`, or in an `FVALUE`")
    if _holds_anything(array):
        return None
    if array.dtype in (I64, U64) and BaseKind.FLOAT in stored:
        return Contradiction("a float", "declare the array as f64; or `F>S` truncates, and `F>BITS` gives the bits")
    if array.dtype == F64 and BaseKind.FLOAT in stored and precision.is_single:
        return Contradiction("the 32 bits of an f32", "store it with `[]!`, which widens it")
    if array.dtype == F64 and any(is_integral(one) and one != ZERO for one in (frozenset({each}) for each in stored)):
        return Contradiction("an integer", f"write a float with a point, or convert with `S>F`; {_IF_MEANT}")
    return None
