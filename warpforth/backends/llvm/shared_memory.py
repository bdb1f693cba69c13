"""Where each shared array lies in a block's shared memory."""

from collections.abc import Sequence
from typing import NamedTuple

from warpforth.ir.types import Array

ALIGNMENT = 16
# Past this, CUDA wants the host to ask for the memory at the launch.
MAX_STATIC_BYTES = 48 * 1024
# An atomic on a narrow element works on the whole word around it.
_WORD = 4


class SharedLayout(NamedTuple):
    """Each array's offset, and their total size, in bytes."""

    offsets: dict[Array, int]
    size: int

    @property
    def dynamic_size(self) -> int:
        """The bytes that a CUDA launch must ask for: all of them, or none if they fit in static shared memory."""
        return self.size if self.size > MAX_STATIC_BYTES else 0


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def padded_size(array: Array) -> int:
    return round_up(array.size, _WORD)


def lay_out(arrays: Sequence[Array], alignment: int = ALIGNMENT) -> SharedLayout:
    offsets, end = {}, 0
    for array in arrays:
        offsets[array] = round_up(end, alignment)
        end = offsets[array] + padded_size(array)
    return SharedLayout(offsets, end)
