"""Loads and stores in the tables that `abi.table` declares, and in plain arrays of words."""

from typing import Any

from warpforth.backends.cpu.abi.table import WORD, Field, Integer, Integers, Pointer, Table
from warpforth.backends.llvm.text import I64, PTR, Code, Immediate, Operand, Type, constant

NULL = Operand(PTR, "null")


def is_null(code: Code, pointer: Operand) -> Operand:
    return code.compare("eq", pointer, NULL)


def is_not_null(code: Code, pointer: Operand) -> Operand:
    return code.compare("ne", pointer, NULL)


def _as_operand(value: Immediate) -> Operand:
    return value if isinstance(value, Operand) else constant(I64, int(value))


def _element(code: Code, first: Operand, index: Operand | int, size: int) -> Operand:
    return code.offset(first, code.binary("mul", index, size) if isinstance(index, Operand) else index * size)


class ArrayRef:
    """An array of 64-bit integers at a run-time address. Indexing it writes a load or a store into `code`."""

    def __init__(self, code: Code, address: Operand) -> None:
        self._code = code
        self.address = address

    def __getitem__(self, index: Operand | int) -> Operand:
        return self.load(index, I64)

    def __setitem__(self, index: Operand | int, value: Immediate) -> None:
        self._code.store(_as_operand(value), _element(self._code, self.address, index, WORD))

    def load(self, index: Operand | int, type: Type) -> Operand:
        return self._code.load(type, _element(self._code, self.address, index, WORD))

    def add(self, index: Operand | int, amount: Immediate) -> None:
        """Adds to one element, or to as many as `amount` has lanes."""
        self[index] = self._code.binary("add", self.load(index, _as_operand(amount).type), amount)


class TableRef:
    """A table at a run-time address. Indexing it by a field writes a load or a store into `code`."""

    def __init__(self, code: Code, address: Operand) -> None:
        self._code = code
        self.address = address

    @classmethod
    def in_array(cls, code: Code, first: Operand, table: type[Table], index: Operand | int) -> "TableRef":
        """One of an array of tables that starts at `first`."""
        return cls(code, _element(code, first, index, table.SIZE))

    def address_of(self, field: Field[Any]) -> Operand:
        return self._code.offset(self.address, field.offset)

    def __getitem__(self, field: Integer | Pointer) -> Operand:
        return self._code.load(PTR if isinstance(field, Pointer) else I64, self.address_of(field))

    def __setitem__(self, field: Integer | Pointer, value: Immediate) -> None:
        self._code.store(_as_operand(value), self.address_of(field))

    def array(self, field: Integers) -> ArrayRef:
        return ArrayRef(self._code, self.address_of(field))

    def add(self, field: Integer, amount: Immediate) -> Operand:
        """Adds to a field, and returns the sum."""
        self[field] = total = self._code.binary("add", self[field], amount)
        return total

    def is_set(self, field: Integer | Pointer) -> Operand:
        """Whether a field is other than 0 or null."""
        return self._code.compare("ne", self[field], NULL if isinstance(field, Pointer) else 0)
