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
    start, rest = _start_of(build, array, offset)
    return start if integer_of(rest) == 0 else build.op(opcodes.ADD, start, rest)


def _start_of(build: Builder, array: Array, offset: Value) -> tuple[Value, Value]:
    """The start of an array, or of the one field that holds an offset, and how far beyond it that offset lies."""
    if not array.within:
        return build.op(opcodes.ADDRESS, attribute=array), offset
    records, field = array.within
    start, offset = _start_of(build, records, offset)
    offset = build.op(opcodes.SUB, offset, field.offset)
    rest = build.op(opcodes.REM, offset, records.dtype.size)
    record = build.op(opcodes.ADD, start, build.op(opcodes.SUB, offset, rest))
    return build.op(opcodes.FIELD, record, attribute=Member(records.dtype, field)), rest
