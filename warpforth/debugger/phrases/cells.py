"""The values that a phrase takes and leaves, and the operations by which they enter its graph."""

from collections.abc import Callable
from typing import NamedTuple

from warpforth import dtypes
from warpforth.ir import opcodes
from warpforth.ir.attributes import Member
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value, integer_of
from warpforth.ir.types import Array, Scalar


class Address(NamedTuple):
    array: Array  # which may stand for a field of records
    offset: int  # in bytes, from the start of the whole array


Cell = int | float | Address
Emitter = Callable[[Builder], Value]  # appends the operations that make one value


class Input(Scalar):
    """A number that each lane is given at each run, so that the code serves for any."""

    __slots__ = ()


def input_named(build: Builder, name: str, *, is_float: bool = False) -> Value:
    return build.op(opcodes.PARAM, attribute=Input(name, dtypes.F64 if is_float else dtypes.I64))


def address_in(build: Builder, array: Array, offset: Value) -> Value:
    """The address at an offset from the start of `array.whole`, which the checker knows to be in `array`."""
    if array.within:
        records, field = array.within
        record = address_in(build, records, build.op(opcodes.SUB, offset, field.offset))
        return build.op(opcodes.FIELD, record, attribute=Member(records.dtype, field))
    start = build.op(opcodes.ADDRESS, attribute=array)
    return start if integer_of(offset) == 0 else build.op(opcodes.ADD, start, offset)


def within(whole: Array, array: Array) -> Array:
    """The same field of another array of the same records, or that array if `array` is no field."""
    return within(whole, array.within[0]).field(array.within[1]) if array.within else whole
