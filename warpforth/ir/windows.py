"""The operands by which a typed `PANEL_FILL` or `SUM_STORE` names a rectangle of a global array."""

from collections.abc import Callable
from typing import NamedTuple

from warpforth.ir.attributes import PanelFill
from warpforth.ir.nodes import Op, Value
from warpforth.ir.types import Array


class Window(NamedTuple):
    """A rectangle of an array. It has the shape of the panel or the sum that is its operation's first operand.

    The last two indices are its top left corner, and may have any value. Any others have been bounded.
    """

    array: Array
    start: Value  # the address of the array's first element
    indices: tuple[Value, ...]
    extents: tuple[Value, ...]
    # In elements. The last is the constant 1, unless the array is strided and it may not be.
    strides: tuple[Value, ...]

    @property
    def operands(self) -> tuple[Value, ...]:
        return self.start, *self.indices, *self.extents, *self.strides

    def mapped(self, new: Callable[[Value], Value]) -> "Window":
        """The same window in another graph."""
        groups = (self.indices, self.extents, self.strides)
        return Window(self.array, new(self.start), *(tuple(map(new, each)) for each in groups))


def array_of(op: Op) -> Array:
    """The array that a `PANEL_FILL` reads or a `SUM_STORE` writes."""
    return op.attribute.array if isinstance(op.attribute, PanelFill) else op.attribute_as(Array)


def window_of(op: Op) -> Window:
    array = array_of(op)
    rank, (start, *rest) = len(array.shape), op.args[1:]
    return Window(array, start, tuple(rest[:rank]), tuple(rest[rank : 2 * rank]), tuple(rest[2 * rank :]))
