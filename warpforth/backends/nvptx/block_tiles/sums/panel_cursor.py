"""Addresses the elements that a lane reads or writes in a panel, with few registers."""

from warpforth.backends.nvptx.block_tiles.panel_layout import PanelLayout
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.block_tiles import Panel
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Const, Op, Value
from warpforth.ir.types import Space, value_type


class PanelCursor:
    """A lane's own place in the panel at `start`, from which an exclusive or and an offset reach its other elements.

    Within a strip and 8 rows, the distances to those must share no bits with the lane's row and column.
    """

    def __init__(self, build: Builder, panel: Panel, start: Value, row: Value | int, column: Value | int) -> None:
        self._build, self._layout = build, PanelLayout(panel)
        # With the stage's distance in it, no address can be hoisted out of a loop, where it would hold a register.
        self._origin, stage = (
            start.args if isinstance(start, Op) and start.opcode is opcodes.OFFSET else (start, Const(0))
        )
        self._own = build.op(opcodes.ADD, stage, self._layout.offset(build, row, column))

    def address(self, down: int, across: int) -> Value:
        """The address of the element that lies so many rows and columns on."""
        layout = self._layout
        strips, across = divmod(across, layout.strip_columns)
        flipped = self._offset(self._origin, self._build.op(opcodes.XOR, self._own, layout.flips(down, across)))
        return self._offset(flipped, down * layout.swizzle + strips * layout.strip_bytes)

    def load(self, down: int, across: int, elements: int = 1) -> list[Value]:
        """Loads neighbouring elements of one row."""
        dtype = self._layout.panel.element
        access = Access(dtype, Space.SHARED, elements)
        loaded = self._build.op(opcodes.LOAD, self.address(down, across), attribute=access, type=value_type(dtype))
        return self._build.parts(loaded, elements) if elements > 1 else [loaded]

    def _offset(self, address: Value, distance: Value | int) -> Value:
        return self._build.op(opcodes.OFFSET, address, distance, type=address.type)
