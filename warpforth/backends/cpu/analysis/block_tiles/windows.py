"""The elements of the window that a panel is filled from, or that a sum is stored in."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from warpforth.backends.cpu.analysis.block_tiles.builder import TileBuilder
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.nodes import Op, Value
from warpforth.ir.windows import window_of


class Matrix(NamedTuple):
    """The last two dimensions of an array, and the corner of a window on them. Each pair starts with the rows."""

    start: Value
    dtype: DType
    corner: tuple[Value, ...]
    extents: tuple[Value, ...]
    strides: tuple[Value, ...]

    @contextmanager
    def element_if_inside(self, build: TileBuilder, row: Value, column: Value) -> Iterator[Value]:
        """The code inside gets the address of an element of the window, unless that lies past an edge."""
        down, along = build.add(self.corner[0], row), build.add(self.corner[1], column)
        with build.when(build.op(opcodes.ULT, down, self.extents[0])):
            is_inside = build.op(opcodes.GE, along, 0), build.op(opcodes.LT, along, self.extents[1])
            with build.when(build.op(opcodes.BOOL_AND, *is_inside)):
                yield self.element(build, row, column)

    def element(self, build: TileBuilder, row: Value, column: Value) -> Value:
        """The address of an element of the window that lies inside the matrix."""
        row, column = build.add(self.corner[0], row), build.add(self.corner[1], column)
        position = build.scaled(build.op(opcodes.MUL, row, self.strides[0]), column, self.strides[1])
        return build.element_at(self.start, position, self.dtype.size)


def matrix_of(build: TileBuilder, old: Op) -> Matrix:
    """The matrix that an operation's leading indices pick."""
    array, start, indices, extents, strides = window_of(old).mapped(build.value)
    dtype = array.dtype
    for index, stride in zip(indices[:-2], strides, strict=False):
        start = build.element_at(start, build.op(opcodes.MUL, index, stride), dtype.size)
    return Matrix(start, dtype, indices[-2:], extents[-2:], strides[-2:])
