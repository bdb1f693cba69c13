"""Where a block's shared and private arrays lie."""

import math
from collections.abc import Sequence

from warpforth.backends.cpu.abi import ALIGNMENT
from warpforth.backends.cpu.effort import fewest_lanes
from warpforth.backends.cpu.gang import Gang
from warpforth.backends.cpu.shapes import Shapes
from warpforth.backends.llvm import shared_memory
from warpforth.backends.llvm.shared_memory import round_up
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Function, Node, Op, walk
from warpforth.ir.types import Array, Pointer, Space
from warpforth.limits import WARP, Dim3


class Layout:
    """Shared arrays are in a worker's scratch memory. A private one is in each warp's own vectors if it can be.

    Otherwise it is in the scratch memory too, with a copy for each thread, and those of a warp interleaved.
    """

    def __init__(self, function: Function, body: Sequence[Node], block: Dim3) -> None:
        threads = math.prod(block)
        self.interleaved = min(WARP, 1 << (threads - 1).bit_length())
        self.copies = round_up(threads, self.interleaved)
        self.offsets, shared_size = shared_memory.lay_out(function.shared, ALIGNMENT)
        self.private_start = self.size = round_up(shared_size, ALIGNMENT)
        # For each private array, the bytes of one thread's that lie together: as many as any access to it needs.
        self.granules: dict[Array, int] = {}
        self.vector_starts: dict[Array, int] = {}
        self.vector_bytes = 0  # for each lane
        irregular = self._survey(body, block) if function.private else set()
        for array in function.private:
            self.offsets[array], size = self.size, round_up(array.size, shared_memory.ALIGNMENT)
            if array in irregular:
                self.size += round_up(size * self.copies, ALIGNMENT)
            else:
                self.vector_starts[array] = self.vector_bytes
                self.vector_bytes += size

    def _survey(self, body: Sequence[Node], block: Dim3) -> set[Array]:
        """Settles the granules, and gives the arrays that cannot be vectors."""
        shapes = Shapes(body, Gang(block, least_lanes=fewest_lanes(body)))
        uses = {
            (address.type.arrays, op.attribute.dtype.size, op.opcode in _PLAIN and shapes.is_uniform(address))
            for op in walk(body)
            if isinstance(op, Op) and isinstance(op.attribute, Access) and op.attribute.dtype
            for address in op.args
            if isinstance(address.type, Pointer) and address.type.space is Space.PRIVATE
        }
        granules, before = self.granules, None
        while granules != before:
            before = dict(granules)
            for arrays, size, _ in uses:  # arrays that one address can reach must agree
                granules |= dict.fromkeys(arrays, max(size, *(granules.get(array, 1) for array in arrays)))
        return {
            a
            for arrays, size, is_plain in uses
            for a in arrays
            if len(arrays) > 1 or size < granules[a] or not is_plain
        }


_PLAIN = (opcodes.LOAD, opcodes.STORE)
