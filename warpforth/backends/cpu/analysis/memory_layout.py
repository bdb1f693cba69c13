"""Where a block's shared and private arrays lie."""

import math
from collections.abc import Sequence

from warpforth.backends.cpu.abi.table import CACHE_LINE
from warpforth.backends.cpu.analysis.effort import fewest_lanes
from warpforth.backends.cpu.analysis.shapes import Shapes
from warpforth.backends.cpu.analysis.warp_layout import WarpLayout
from warpforth.backends.llvm import shared_memory
from warpforth.backends.llvm.shared_memory import round_up
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, OffsetKind
from warpforth.ir.nodes import Function, Node, Op, Value, walk
from warpforth.ir.types import Array, Pointer, Space
from warpforth.limits import WARP, Dim3

_LOADS_AND_STORES = (opcodes.LOAD, opcodes.STORE)


class MemoryLayout:
    """Gives each shared and private array its place.

    Shared arrays lie in a worker's scratch memory. A private array that all lanes index alike is kept as vectors, one
    for each element. Any other lies in the scratch memory too, with a copy for each thread and a warp's interleaved.
    """

    def __init__(self, function: Function, body: Sequence[Node], block: Dim3, *, splits_warps: bool) -> None:
        threads = math.prod(block)
        self.interleaved = min(WARP, 1 << (threads - 1).bit_length())  # how many copies are interleaved
        self.copies = round_up(threads, self.interleaved)
        self.offsets, shared_size = shared_memory.lay_out(function.shared, CACHE_LINE)
        self.shared_size = self.size = round_up(shared_size, CACHE_LINE)
        self._place_workspaces(body, are_zeroed=False)
        self.private_start = self.size  # all that follows is zeroed for each block
        self._place_workspaces(body, are_zeroed=True)
        # For each private array, the bytes of one thread's that lie together: as many as any access to it needs.
        self.granules: dict[Array, int] = {}
        self.vector_starts: dict[Array, int] = {}  # of the arrays that are kept as vectors, among one lane's bytes
        self.vector_bytes = 0  # for each lane
        irregular = self._find_irregular(body, block) if function.private else set()
        numbered = _used_as_numbers(body) if function.private else set()
        for array in function.private:
            self.offsets[array], size = self.size, round_up(array.size, shared_memory.ALIGNMENT)
            if array in irregular or splits_warps:  # vectors lie in a frame, and each task has its own
                self.size += round_up(size * self.copies, CACHE_LINE)
            else:
                self.vector_starts[array] = self.vector_bytes
                self.vector_bytes += size
                if array in numbered:  # nothing is kept there, but its addresses must differ from any other array's
                    self.size += round_up(size, CACHE_LINE)

    def _place_workspaces(self, body: Sequence[Node], *, are_zeroed: bool) -> None:
        """Places the memory that block tiles work in, which is shared and scratch at once, as no program's is."""
        addressed = (op.attribute_as(Array) for op in walk(body) if isinstance(op, Op) and op.opcode is opcodes.ADDRESS)
        for array in dict.fromkeys(addressed):
            if array.space is Space.SHARED and array.is_scratch and array.is_zeroed == are_zeroed:
                self.offsets[array] = self.size
                self.size += round_up(array.size, CACHE_LINE)

    def _find_irregular(self, body: Sequence[Node], block: Dim3) -> set[Array]:
        """Fills in `granules`, and returns the private arrays that cannot be kept as vectors."""
        shapes = Shapes(body, WarpLayout(block, min_lanes=fewest_lanes(body)))

        def is_regular(op: Op, address: Value) -> bool:
            return op.opcode in _LOADS_AND_STORES and shapes.is_uniform(address)

        uses = {
            (address.type.arrays, op.attribute.dtype.size, is_regular(op, address), _is_a_field(address))
            for op in walk(body)
            if isinstance(op, Op) and isinstance(op.attribute, Access) and op.attribute.dtype
            for address in op.args
            if isinstance(address.type, Pointer) and address.type.space is Space.PRIVATE
        }
        granules, before = self.granules, None
        while granules != before:
            before = dict(granules)
            for arrays, size, *_ in uses:  # arrays that one address can reach must agree
                granules |= dict.fromkeys(arrays, max(size, *(granules.get(array, 1) for array in arrays)))
        # Accesses of two sizes may overlap, unless each is to one of a record's fields.
        untyped = {array for arrays, *_, is_a_field in uses if not is_a_field for array in arrays}
        return {
            array
            for arrays, size, regular, _ in uses
            for array in arrays
            if len(arrays) > 1 or (size < granules[array] and array in untyped) or not regular
        }


def _used_as_numbers(body: Sequence[Node]) -> set[Array]:
    """The arrays whose addresses are taken for integers, as a comparison takes them."""
    types = (op.args[0].type for op in walk(body) if isinstance(op, Op) and op.opcode is opcodes.ADDRESS_BITS)
    return {array for each in types if isinstance(each, Pointer) for array in each.arrays}


def _is_a_field(address: Value) -> bool:
    """Whether an address is that of an element of a field, in a record that is sure to be one of its array's."""
    if not isinstance(address, Op) or address.attribute is not OffsetKind.FIELD:
        return False
    record = address.args[0]
    return isinstance(record, Op) and (record.opcode is opcodes.ADDRESS or record.attribute is OffsetKind.ELEMENT)
