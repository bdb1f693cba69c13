"""The arguments that a kernel with roles takes on a GPU, after all those that its interface lists."""

from typing import NamedTuple

from warpforth.ir.types import Array

MAP_BYTES = 128
MAP_ALIGNMENT = 64
MOST_AXES = 5
MOST_BOX_SIDE = 256
MOST_EXTENT = 2**30  # of an array that has a map, which leaves room around it in a coordinate's 32 bits


class Box(NamedTuple):
    """What one copy by the copy engine moves: a rectangle, which is row-major in shared memory."""

    rows: int
    columns: int
    swizzle: int  # the bytes in a row, which are 32, 64 or 128, as in `PanelLayout`


class TensorMap(NamedTuple):
    """A hidden argument that describes an array to the copy engine. The runtime encodes it for each launch."""

    array: Array
    box: Box

    def __str__(self) -> str:
        return f"{self.array} {self.box.rows}x{self.box.columns}"
