"""Declares the tables that generated code shares with Python.

A table is a class whose attributes are fields, laid out in order as in a C struct. A subclass starts with its base.

    class Report(Table):
        trap = Integer()
        thread = Integer()

On an instance, `report.trap` reads or writes the memory. On the class, `Report.trap` is the field itself, from which
`emit.tables` writes the same load or store in LLVM IR.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

WORD = 8  # bytes. Every field is made of whole words.
CACHE_LINE = 64  # bytes, which is also the widest vector

_Value = TypeVar("_Value")


class Field(Generic[_Value]):
    """One member of a table. `offset` is in bytes, and is set when the table's class is made."""

    offset: int

    def __init__(self, c_type: Any, alignment: int) -> None:
        self._c_type = c_type
        self.size = ctypes.sizeof(c_type)
        self.alignment = alignment

    @overload
    def __get__(self, table: None, owner: type) -> Self: ...
    @overload
    def __get__(self, table: Table, owner: type) -> _Value: ...
    def __get__(self, table: Table | None, owner: type) -> Any:
        if table is None:
            return self
        stored = self._c_type.from_address(table.address + self.offset)
        return stored[:] if isinstance(stored, ctypes.Array) else stored.value

    def __set__(self, table: Table, value: _Value) -> None:
        stored = self._c_type.from_address(table.address + self.offset)
        if isinstance(stored, ctypes.Array):
            stored[:] = value  # type: ignore[call-overload]
        else:
            stored.value = value


class Integer(Field[int]):
    """A 64-bit integer. Only Python tells signed from unsigned."""

    def __init__(self, *, signed: bool = False, alignment: int = WORD) -> None:
        super().__init__(ctypes.c_int64 if signed else ctypes.c_uint64, alignment)


class Pointer(Field[int]):
    """An address, which is a `ptr` in generated code and an `int` in Python."""

    def __init__(self) -> None:
        super().__init__(ctypes.c_uint64, WORD)


class Integers(Field[Sequence[int]]):
    """A fixed number of unsigned 64-bit integers."""

    def __init__(self, count: int, *, alignment: int = WORD) -> None:
        super().__init__(ctypes.c_uint64 * count, alignment)
        self.count = count


class Table:
    """A view of one table's memory. `SIZE` is in bytes, and is padded so that tables in an array stay aligned."""

    SIZE: ClassVar[int] = 0
    _ALIGNMENT: ClassVar[int] = WORD

    def __init_subclass__(cls) -> None:
        for field in [each for each in vars(cls).values() if isinstance(each, Field)]:
            field.offset = align(cls.SIZE, field.alignment)
            cls.SIZE, cls._ALIGNMENT = field.offset + field.size, max(cls._ALIGNMENT, field.alignment)
        cls.SIZE = align(cls.SIZE, cls._ALIGNMENT)

    def __init__(self, address: int, owner: object = None) -> None:
        """Views the memory at `address`, and keeps `owner` alive."""
        self.address = address
        self._owner = owner

    @classmethod
    def new(cls) -> Self:
        """A table of zeros."""
        return cls.new_array(1)[0]

    @classmethod
    def new_array(cls, count: int) -> list[Self]:
        """Tables of zeros that lie one after another."""
        memory = ctypes.create_string_buffer(count * cls.SIZE + cls._ALIGNMENT)
        start = align(ctypes.addressof(memory), cls._ALIGNMENT)
        return [cls(start + index * cls.SIZE, memory) for index in range(count)]

    def copy(self) -> Self:
        copied = self.new()
        ctypes.memmove(copied.address, self.address, self.SIZE)
        return copied

    def __bytes__(self) -> bytes:
        return ctypes.string_at(self.address, self.SIZE)


def align(address: int, alignment: int) -> int:
    """The first aligned address at or after `address`."""
    return address + -address % alignment
