"""What a warp tells the host when it calls back."""

import ctypes
from collections.abc import Iterator
from typing import NamedTuple

from warpforth.backends.cpu.abi.kernel import SLOT
from warpforth.ir import opcodes
from warpforth.ir.nodes import Op
from warpforth.ir.types import Basic


class Notice(NamedTuple):
    """Its table lasts only as long as the call."""

    op: Op
    block: int
    first_thread: int
    mask: int
    table: int
    lanes: int

    def threads(self) -> Iterator[tuple[int, list[int | float]]]:
        """Each active one, with its values: the operands, or for an access its address."""
        types = [Basic.INT] if self.op.opcode in opcodes.ACCESSES else [arg.type for arg in self.op.args]
        rows = [
            ((ctypes.c_double if type is Basic.FLOAT else ctypes.c_int64) * self.lanes).from_address(
                self.table + n * self.lanes * SLOT
            )
            for n, type in enumerate(types)
        ]
        for lane in range(self.lanes):
            if self.mask >> lane & 1:
                yield self.first_thread + lane, [row[lane] for row in rows]
