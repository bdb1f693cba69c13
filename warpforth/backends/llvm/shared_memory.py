"""Where each shared array lies in a block's shared memory."""

from collections.abc import Sequence
from typing import NamedTuple

from warpforth.ir import block_tiles
from warpforth.ir.nodes import Function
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


class GpuLayout(NamedTuple):
    """A kernel's shared memory on a GPU."""

    offsets: dict[Array, int]
    size: int
    dynamic_size: int  # the bytes that a launch must ask for: all of them, or none if they are static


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


def of_kernel(function: Function) -> GpuLayout:
    """The size counts the pipes, though they have no offsets until the back end has made arrays of them."""
    offsets, size = lay_out(function.shared)
    size += block_tiles.shared_bytes(function.pipes)
    return GpuLayout(offsets, size, size if size > MAX_STATIC_BYTES or function.roles else 0)
