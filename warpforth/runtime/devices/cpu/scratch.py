"""The memory of a kernel's `scratch` arrays on the CPU. A launch has it to itself, and leaves it for the next."""

import ctypes
from typing import NamedTuple

from warpforth.errors import WarpForthError
from warpforth.runtime.devices.cpu import host_memory
from warpforth.runtime.devices.scratch import ScratchLayout

_MOST_IDLE_BYTES = 64 << 20  # of one block


class Block(NamedTuple):
    owner: object
    address: int
    size: int


_idle: list[Block] = []  # one for each thread that has launched at the same time


def take(layout: ScratchLayout) -> Block:
    """Memory for one launch, zeroed as far as it needs."""
    try:
        block = _idle.pop()
    except IndexError:
        block = None
    if block is None or block.size < layout.size:
        try:
            block = Block(*host_memory.allocate(layout.size, is_sparse=False), layout.size)
        except WarpForthError as error:
            raise layout.no_room(error) from None
    if layout.zeroed_size:
        ctypes.memset(block.address, 0, layout.zeroed_size)
    return block


def give_back(block: Block) -> None:
    if block.size <= _MOST_IDLE_BYTES:
        _idle.append(block)
