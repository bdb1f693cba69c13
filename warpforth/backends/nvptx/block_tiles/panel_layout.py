"""Where a panel's elements lie in a GPU's shared memory. The copy engine, `wgmma` and `ldmatrix` all read this layout.

A panel is cut into strips of columns, which lie one after another. A strip is row-major, and its rows are as wide as
the swizzle, which exchanges the 16-byte chunks of a row so that a column of eight chunks has no bank twice.
"""

from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.block_tiles import Panel
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value

CHUNK_BYTES = 16
_SWIZZLES = (128, 64, 32)


class PanelLayout(NamedTuple):
    panel: Panel
    whole_rows: int | None = None  # if `panel` is only a band of another

    @property
    def swizzle(self) -> int:
        """The bytes in one row of a strip."""
        return next(each for each in _SWIZZLES if self.panel.columns * self.panel.dtype.size % each == 0)

    @property
    def strip_columns(self) -> int:
        return self.swizzle // self.panel.dtype.size

    @property
    def strips(self) -> int:
        return self.panel.columns // self.strip_columns

    @property
    def strip_bytes(self) -> int:
        """From the start of one strip to that of the next."""
        return (self.whole_rows or self.panel.rows) * self.swizzle

    def flips(self, down: int, across: int) -> int:
        """The bits of a place in its row that change with a move inside a strip, if the move makes no carry."""
        return across * self.panel.dtype.size ^ (down * self.swizzle >> 3 & self.swizzle - CHUNK_BYTES)

    def offset(self, build: Builder, row: Value | int, column: Value | int) -> Value:
        """An element's distance in bytes from the panel's start."""
        strip = build.op(opcodes.SHR, column, self.strip_columns.bit_length() - 1)
        across = build.op(opcodes.MUL, build.op(opcodes.AND, column, self.strip_columns - 1), self.panel.dtype.size)
        down = build.op(opcodes.MUL, row, self.swizzle)
        # Bits 7 and up of the offset flip bits 4 and up. Every strip starts at a multiple of the pattern's period.
        flipped = build.op(opcodes.AND, build.op(opcodes.SHR, down, 3), self.swizzle - CHUNK_BYTES)
        within = build.op(opcodes.ADD, down, build.op(opcodes.XOR, across, flipped))
        return build.op(opcodes.ADD, build.op(opcodes.MUL, strip, self.strip_bytes), within)
