"""Fetches ahead what later warps will load.

On a GPU neighbouring warps and blocks run together. Here each runs to its end before the next starts, so memory is
read in hops, or in more streams than the processor can follow, though all of it is wanted soon.
"""

from collections.abc import Sequence

from warpforth.backends.cpu.analysis.shapes import Shapes
from warpforth.backends.cpu.emit.warp import Form, Rows, Warp
from warpforth.backends.llvm.text import I32, PTR, VOID, Operand, constant
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Loop, Node, Op, Value, integer_of, walk
from warpforth.ir.types import Space

_LINE = 64
_BLOCKS_AHEAD, _MAX_BYTES_AHEAD = 4, 8192
_FOR_READING_INTO_EVERY_CACHE = [constant(I32, each) for each in (0, 3, 1)]


def as_asked(warp: Warp, address: Form) -> None:
    """Writes `PREFETCH`, for the first active lane. What it fetches is not needed yet, so it stays out of level 1."""
    code = warp.code
    first = address if isinstance(address, Operand) else code.lane(warp.vector(address), warp.first_lane(warp.mask))
    code.call(VOID, "llvm.prefetch.p0", code.cast("inttoptr", first, PTR), *(constant(I32, each) for each in (0, 2, 1)))


class Prefetcher:
    def __init__(self, warp: Warp, shapes: Shapes, body: Sequence[Node]) -> None:
        self._warp = warp
        counters = ((node, counter_of(node)) for node in walk(body) if isinstance(node, Loop))
        # The loops that stride by a block or a grid. The processor's own prefetcher follows any other loop's loads.
        self._strided_loops = {
            loop
            for loop, counter in counters
            if counter and shapes.stride(counter.variable) and integer_of(counter.step) != warp.layout.lanes
        }

    def after(self, load: Op, base: Form, offset: Form, loops: Sequence[Loop]) -> None:
        """Prefetches beyond a load, if that helps. `loops` are those around the load, the innermost last."""
        code, layout, width = self._warp.code, self._warp.layout, load.attribute_as(Access).width
        if load.attribute_as(Access).space is not Space.GLOBAL:
            return
        if not (isinstance(base, Operand) and isinstance(offset, Rows) and 0 < offset.stride <= 4 * width):
            return
        is_looked_up = bool(loops) and _depends_on_a_load(load.args[-1], loops[-1])
        if is_looked_up or (offset.stride == width and (not loops or loops[-1] in self._strided_loops)):
            ahead = min(_BLOCKS_AHEAD * layout.block[0] * offset.stride, _MAX_BYTES_AHEAD)
            for first in offset.firsts:
                start = code.offset(code.cast("inttoptr", base, PTR), first)
                for distance in range(ahead, ahead + layout.row_lanes * offset.stride, _LINE):
                    code.call(VOID, "llvm.prefetch.p0", code.offset(start, distance), *_FOR_READING_INTO_EVERY_CACHE)


def _depends_on_a_load(offset: Value, loop: Loop) -> bool:
    """Whether each turn of a loop looks up where to read, as for a table's rows, which no processor can predict."""
    looked_up: set[Value] = set()
    for node in walk(loop.body):
        if isinstance(node, Op) and (node.opcode is opcodes.LOAD or not looked_up.isdisjoint(node.args)):
            looked_up.add(node)
    return offset in looked_up
