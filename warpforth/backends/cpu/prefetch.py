"""Fetches ahead what later warps will load.

On a GPU neighbouring warps and blocks run together. Here each runs to its end before the next starts, so memory is
read in hops, or in more streams than the processor can follow, though all of it is wanted soon.
"""

from collections.abc import Sequence

from warpforth.backends.cpu.shapes import Shapes
from warpforth.backends.cpu.warp import Form, Rows, Warp
from warpforth.backends.llvm.text import I32, PTR, VOID, Operand, constant
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Loop, Node, Op, integer_of, walk
from warpforth.ir.types import Space

_LINE = 64
_BLOCKS_AHEAD, _MOST_BYTES_AHEAD = 4, 8192
_FOR_READING_INTO_EVERY_CACHE = [constant(I32, each) for each in (0, 3, 1)]


class Prefetcher:
    def __init__(self, warp: Warp, shapes: Shapes, body: Sequence[Node]) -> None:
        self._warp = warp
        counters = ((node, counter_of(node)) for node in walk(body) if isinstance(node, Loop))
        # Those that stride by a block or a grid. The processor foresees any other loop's loads.
        self._hopping = {
            loop
            for loop, counter in counters
            if counter and shapes.stride(counter.variable) and integer_of(counter.step) != warp.gang.lanes
        }

    def after(self, load: Op, base: Form, offset: Form, loops: Sequence[Loop]) -> None:
        """`loops` are those around it, the innermost last."""
        code, gang, width = self._warp.code, self._warp.gang, load.attribute_as(Access).width
        if load.attribute_as(Access).space is not Space.GLOBAL or (loops and loops[-1] not in self._hopping):
            return
        if isinstance(base, Operand) and isinstance(offset, Rows) and offset.stride == width:
            ahead = min(_BLOCKS_AHEAD * gang.block[0] * width, _MOST_BYTES_AHEAD)
            for first in offset.firsts:
                start = code.offset(code.cast("inttoptr", base, PTR), first)
                for distance in range(ahead, ahead + gang.row_lanes * width, _LINE):
                    code.call(VOID, "llvm.prefetch.p0", code.offset(start, distance), *_FOR_READING_INTO_EVERY_CACHE)
