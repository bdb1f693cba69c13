"""Reads and writes the slots of a table from generated code. Addresses are kept as integers."""

from warpforth.backends.cpu.abi.kernel import SLOT
from warpforth.backends.llvm.text import I64, PTR, Code, Immediate, Operand, Type, constant


class Table:
    def __init__(self, code: Code, address: Operand) -> None:
        self._code = code
        self.address = address

    def place(self, slot: Operand | int) -> Operand:
        code = self._code
        distance = code.binary("mul", slot, SLOT) if isinstance(slot, Operand) else slot * SLOT
        return code.offset(code.cast("inttoptr", self.address, PTR), distance)

    def __getitem__(self, slot: Operand | int) -> Operand:
        return self.load(slot, I64)

    def __setitem__(self, slot: Operand | int, value: Immediate) -> None:
        self._code.store(value if isinstance(value, Operand) else constant(I64, value), self.place(slot))

    def load(self, slot: Operand | int, type: Type) -> Operand:
        return self._code.load(type, self.place(slot))

    def add(self, slot: Operand | int, amount: Immediate) -> Operand:
        type = amount.type if isinstance(amount, Operand) else I64
        self[slot] = total = self._code.binary("add", self.load(slot, type), amount)
        return total

    def is_set(self, slot: Operand | int) -> Operand:
        return self._code.compare("ne", self[slot], 0)

    def follow(self, slot: int, row: Operand | None = None, row_slots: int = 0) -> "Table":
        """The table whose address a slot holds, or one row of it."""
        code = self._code
        return Table(
            code, code.binary("add", self[slot], code.binary("mul", row, row_slots * SLOT)) if row else self[slot]
        )
