"""Where a block's shared and private arrays lie in a worker's scratch memory."""

import math

from warpforth.backends import shared_memory
from warpforth.backends.cpu.abi import ALIGNMENT
from warpforth.backends.shared_memory import round_up
from warpforth.ir.nodes import Function
from warpforth.limits import WARP, Dim3


class Layout:
    """A private array has a copy for each thread. Those of a warp are interleaved, so that it moves whole vectors."""

    def __init__(self, function: Function, block: Dim3) -> None:
        threads = math.prod(block)
        self.interleaved = min(WARP, 1 << (threads - 1).bit_length())
        self.copies = round_up(threads, self.interleaved)
        self.offsets, shared_size = shared_memory.lay_out(function.shared, ALIGNMENT)
        self.private_start = self.size = round_up(shared_size, ALIGNMENT)
        for array in function.private:
            self.offsets[array] = self.size
            self.size += round_up(round_up(array.size, shared_memory.ALIGNMENT) * self.copies, ALIGNMENT)
