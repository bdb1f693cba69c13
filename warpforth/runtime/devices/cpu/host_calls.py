"""Reads what a warp passes when it calls back into Python."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth.backends.cpu.abi.table import WORD


class CallingWarp(NamedTuple):
    """The warp that is making a host call. Its `operands` last only as long as the call."""

    block: int
    first_thread: int
    mask: int
    operands: int  # the address of a row of lanes for each operand
    lanes: int

    def threads(
        self, are_floats: Sequence[bool] = (), *, is_signed: bool = True
    ) -> Iterator[tuple[int, list[int | float]]]:
        """Each active thread with its operands, of which `are_floats` gives the number and the types."""
        integer = ctypes.c_int64 if is_signed else ctypes.c_uint64
        types = [(ctypes.c_double if is_float else integer) * self.lanes for is_float in are_floats]
        rows = [type.from_address(self.operands + row * self.lanes * WORD) for row, type in enumerate(types)]
        for lane in range(self.lanes):
            if self.mask >> lane & 1:
                yield self.first_thread + lane, [row[lane] for row in rows]
