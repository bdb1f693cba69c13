"""The rules behind `record-mismatch`. A record is no value: code reaches its numbers through its fields' words."""

from warpforth.dtypes import DType
from warpforth.frontend.checks.access_types import Contradiction
from warpforth.frontend.kinds import Kind, arrays_of, dtype_of
from warpforth.frontend.summary import Constraint
from warpforth.text import listed, one_of, quoted
from warpforth.words.records import SEPARATOR
from warpforth.words.word import ELEMENTS_AT_ONCE, Need


def mismatch(constraint: Constraint) -> Contradiction | None:
    """Says how a constraint breaks a rule on records, if it does. An address of no known type breaks none."""
    need = constraint.need
    if need not in ELEMENTS_AT_ONCE or need is Need.ANY_ARRAY or (dtype := dtype_of(constraint.kind)) is None:
        return None
    if need is Need.RECORD:
        assert constraint.moved
        return None if dtype == constraint.moved else _wrong_record(constraint.kind, dtype, constraint.moved)
    if need is Need.MOVE_TARGET:
        source = dtype_of(constraint.address)
        if source in (None, dtype) or not source or not (source.is_record or dtype.is_record):
            return None
        note = "records are copied only between arrays of one record: move their fields one by one"
        return Contradiction(f"cannot convert {source} to {_other(dtype, source)}", note)
    if dtype.is_record:
        return Contradiction(
            f"works on numbers, but {_holder(constraint.kind)} holds the record {dtype}", advice(dtype)
        )
    return None


def advice(record: DType) -> str:
    """Says how to reach a record's numbers."""
    words = [f"{record}{SEPARATOR}{field.name}" for field in record.fields]
    return f"put a field's word after the record's address, which `[]` gives: the fields are {listed(words)}"


def _wrong_record(address: Kind, held: DType, wanted: DType) -> Contradiction:
    message = f"needs the address of a {wanted}, but {_holder(address)} holds {_other(held, wanted)}"
    inner = [f"{held}{SEPARATOR}{field.name}" for field in held.fields if field.dtype == wanted]
    if inner:
        return Contradiction(message, f"put {one_of(list(map(quoted, inner[:3])))} before it")
    return Contradiction(message, advice(held) if held.is_record and held.name != wanted.name else "")


def _holder(address: Kind) -> str:
    return one_of(sorted(quoted(array.name) for array in arrays_of(address)) or ["this field"])


def _other(dtype: DType, first: DType) -> str:
    return "another record of that name" if dtype.name == first.name else dtype.name
