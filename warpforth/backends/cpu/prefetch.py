"""Fetches ahead in loops that stride by a block or a grid.

On a GPU a block's warps take each stretch of such a loop together. Here one warp runs to its end before the next
starts, so memory is read in hops that the processor cannot foresee, though all of it is wanted soon.
"""

from warpforth.backends.cpu.shapes import Shapes
from warpforth.backends.cpu.warp import Form, Rows, Warp
from warpforth.backends.llvm_text import I32, PTR, VOID, Operand, constant
from warpforth.ir.loops import counter_of
from warpforth.ir.nodes import Loop, Op, integer_of
from warpforth.ir.types import Space

_LINE = 64
_STRETCHES_AHEAD, _MOST_BYTES_AHEAD = 4, 8192
_FOR_READING_INTO_EVERY_CACHE = [constant(I32, each) for each in (0, 3, 1)]


def hops(loop: Loop, shapes: Shapes, warp: Warp) -> bool:
    counter = counter_of(loop)
    return bool(counter and shapes.stride(counter.variable) and integer_of(counter.step) != warp.gang.lanes)


def after(warp: Warp, load: Op, base: Form, offset: Form) -> None:
    code, gang, width = warp.code, warp.gang, load.attribute.width
    is_contiguous = isinstance(offset, Rows) and offset.stride == width and gang.rows == 1
    if load.attribute.space is Space.GLOBAL and is_contiguous and isinstance(base, Operand):
        start = code.offset(code.cast("inttoptr", base, PTR), warp.firsts(offset)[0])
        ahead = min(_STRETCHES_AHEAD * gang.threads * width, _MOST_BYTES_AHEAD)
        for distance in range(ahead, ahead + gang.lanes * width, _LINE):
            code.call(VOID, "llvm.prefetch.p0", code.offset(start, distance), *_FOR_READING_INTO_EVERY_CACHE)
