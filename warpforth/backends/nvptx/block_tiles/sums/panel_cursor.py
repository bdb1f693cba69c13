"""Addresses the elements that a lane reads or writes in a panel, with few registers."""

from warpforth.backends.nvptx.block_tiles.panel_layout import PanelLayout
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.block_tiles import Panel
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.types import Space, value_type

_PERIOD = 8  # rows, after which every swizzle repeats


class PanelCursor:
    """A lane's own place in the panel at `start`. The swizzle leaves only a few addresses, which the rest offset."""

    def __init__(self, build: Builder, panel: Panel, start: Value, row: Value | int, column: Value | int) -> None:
        self._build, self._layout = build, PanelLayout(panel)
        self._start, self._row, self._column = start, row, column
        self._bases: dict[tuple[int, int], Value] = {}

    def address(self, down: int, across: int) -> Value:
        """The address of the element that lies so many rows and columns on."""
        build, layout = self._build, self._layout
        (periods, down), (strips, across) = divmod(down, _PERIOD), divmod(across, layout.strip_columns)
        if (down, across) not in self._bases:
            row, column = build.op(opcodes.ADD, self._row, down), build.op(opcodes.ADD, self._column, across)
            self._bases[down, across] = self._offset(self._start, layout.offset(build, row, column))
        return self._offset(self._bases[down, across], periods * _PERIOD * layout.swizzle + strips * layout.strip_bytes)

    def load(self, down: int, across: int, elements: int = 1) -> list[Value]:
        """Loads neighbouring elements of one row."""
        dtype = self._layout.panel.element
        access = Access(dtype, Space.SHARED, elements)
        loaded = self._build.op(opcodes.LOAD, self.address(down, across), attribute=access, type=value_type(dtype))
        return self._build.parts(loaded, elements) if elements > 1 else [loaded]

    def _offset(self, address: Value, distance: Value | int) -> Value:
        return self._build.op(opcodes.OFFSET, address, distance, type=address.type)
