"""NumPy's structured types as a view has them, and how one differs from a kernel's record."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from warpforth.dtypes import DType, Field
from warpforth.runtime.views.view import COMPLEX_PARTS, element_type
from warpforth.text import quoted


class Member(NamedTuple):
    """A field of a structured type."""

    name: str
    base: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int

    @property
    def written_type(self) -> str:
        name = Structured(self.base) if self.base.names else element_type(str(self.base))
        return f"{name}[{','.join(map(str, self.shape))}]" if self.shape else str(name)


class Structured(str):
    """The name of a structured type, such as "{id i32, pos f64[3]}". It gives the offsets unless they are C's.

    So two layouts are equal if their names are, and a plan's key hashes one as quickly as any text.
    """

    numpy: np.dtype[Any]
    opaque: np.dtype[Any]  # of the same size, with no fields

    def __new__(cls, dtype: np.dtype[Any]) -> "Structured":
        members, is_usual = members_of(dtype), _is_laid_out_as_c(dtype)
        fields = ", ".join(
            f"{each.name if each.name.isidentifier() else repr(each.name)} {each.written_type}"
            + ("" if is_usual else f" at {each.offset}")
            for each in members
        )
        self = super().__new__(cls, f"{{{fields}}}" if is_usual else f"{{{fields}; {dtype.itemsize} bytes}}")
        self.numpy = copy.deepcopy(np.dtype((np.void, dtype)))  # whose names the caller cannot change
        self.opaque = np.dtype(f"V{dtype.itemsize}")
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Structured, (self.numpy,)


def members_of(dtype: np.dtype[Any]) -> list[Member]:
    """A structured type's fields, in order."""
    members = []
    for name in dtype.names or ():
        assert dtype.fields
        base, shape = dtype[name], tuple[int, ...]()
        while base.shape:  # ctypes has arrays of arrays
            base, shape = base.base, shape + base.shape
        members.append(Member(name, base, shape, dtype.fields[name][1]))
    return members


def alignment_of(dtype: np.dtype[Any]) -> int:
    """What C would align the type to, whether or not NumPy was asked to."""
    return max((alignment_of(each.base) for each in members_of(dtype)), default=dtype.alignment)


def _is_laid_out_as_c(dtype: np.dtype[Any]) -> bool:
    end = 0
    for member in members_of(dtype):
        if member.offset != end + -end % alignment_of(member.base):
            return False
        end = member.offset + dtype[member.name].itemsize
    return dtype.itemsize == end + -end % alignment_of(dtype)


def difference(dtype: np.dtype[Any], record: DType) -> str | None:
    """The first way in which a structured type is not the record, or None. Names and types go before offsets."""
    return next(itertools.chain(_other_fields(dtype, record, ""), _other_offsets(dtype, record, "")), None)


def common_names(dtype: np.dtype[Any], record: DType) -> int:
    """How many of the record's fields a structured type has by name."""
    return len({*map(_folded, dtype.names or ())} & {_folded(field.name) for field in record.fields})


def _folded(name: str) -> str:
    """Fields are named as params are: in any case, and with `_` for `-`."""
    return name.casefold().replace("-", "_")


def _in_memory_order(dtype: np.dtype[Any]) -> list[Member]:
    """A type with explicit offsets may list its fields in any order."""
    return sorted(members_of(dtype), key=lambda member: member.offset)


def _other_fields(dtype: np.dtype[Any], record: DType, path: str) -> Iterator[str]:
    members = _in_memory_order(dtype)
    held, wanted = [_folded(each.name) for each in members], [_folded(each.name) for each in record.fields]
    for field in record.fields:
        if _folded(field.name) not in held:
            present = ", ".join(quoted(path + each.name) for each in members)
            yield f"it has no field {quoted(path + field.name)}, only {present}"
    for position, member in enumerate(members):
        if held[: position + 1].count(held[position]) > wanted.count(held[position]):
            yield f"it has the extra field {quoted(path + member.name)}"
    for member, field in zip(members, record.fields, strict=False):
        if _folded(member.name) != _folded(field.name):
            pair = f"{quoted(path + member.name)} before {quoted(path + field.name)}"
            yield f"its fields are in another order, with {pair}"
    for member, field in zip(members, record.fields, strict=False):
        yield from _other_type(member, field, path + member.name)


def _other_type(member: Member, field: Field, path: str) -> Iterator[str]:
    if member.shape == field.shape and member.base.names and field.dtype.is_record:
        yield from _other_fields(member.base, field.dtype, f"{path}.")
    elif not member.base.names and not member.base.isnative:
        yield f"its field {quoted(path)} is {member.base.str}, which is not in the machine's byte order"
    elif _as_real(member) != (field.dtype, field.shape):
        yield f"its field {quoted(path)} is {member.written_type}, and not {field.written_type}"


def _as_real(member: Member) -> tuple[DType | str, tuple[int, ...]]:
    """A field's element and shape, where a complex number is two floats."""
    element = element_type(str(member.base))
    return (COMPLEX_PARTS[element], (*member.shape, 2)) if element in COMPLEX_PARTS else (element, member.shape)


def _other_offsets(dtype: np.dtype[Any], record: DType, path: str) -> Iterator[str]:
    is_packed = dtype.itemsize == sum(dtype[name].itemsize for name in dtype.names or ()) < record.size
    cause = "it is packed, as it is without `align=True`, so " if is_packed else ""
    for member, field in zip(_in_memory_order(dtype), record.fields, strict=True):
        if member.offset != field.offset:
            yield f"{cause}its field {quoted(path + member.name)} is at byte {member.offset}, and not {field.offset}"
        if field.dtype.is_record:
            yield from _other_offsets(member.base, field.dtype, f"{path}{member.name}.")
    if dtype.itemsize != record.size:
        whose = f"its field {quoted(path[:-1])} has elements" if path else "it has elements"
        yield f"{cause}{whose} of {dtype.itemsize} bytes, and not {record.size}"


def python_for(record: DType) -> str:
    """The Python that makes a record's type for NumPy."""
    return f"np.dtype({_listed(record)}, align=True)"


def _listed(dtype: DType) -> str:
    if not dtype.is_record:
        return repr(dtype.numpy_name)
    parts = ([repr(each.name), _listed(each.dtype), *[repr(each.shape)] * bool(each.shape)] for each in dtype.fields)
    return "[" + ", ".join(f"({', '.join(each)})" for each in parts) + "]"
