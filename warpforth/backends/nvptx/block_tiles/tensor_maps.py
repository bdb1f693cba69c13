"""Copies between a window and shared memory by the copy engine (TMA), through the array's tensor map."""

import functools
from collections.abc import Sequence

from warpforth import dtypes
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.block_tiles.panel_layout import CHUNK_BYTES
from warpforth.backends.nvptx.hidden_params import MOST_AXES, MOST_EXTENT, Box, TensorMap
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Range
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Const, Value
from warpforth.ir.opcodes import INT, Opcode
from warpforth.ir.stages import WITH_POINTERS
from warpforth.ir.types import Array
from warpforth.ir.windows import Window

# The generic address of the hidden argument that holds a tensor map.
TENSOR_MAP = Opcode("tensor_map", (), INT, attribute=TensorMap, stages=WITH_POINTERS)
# A corner that is clamped to these is still outside any array that it was outside, with room in 32 bits for a panel.
_CORNERS = range(-MOST_EXTENT, MOST_EXTENT + 1)
_WITH_ROOM = range(dtypes.I32.integers.start, dtypes.I32.integers.stop - MOST_EXTENT // 2)


def has_map(array: Array) -> bool:
    """Whether a tensor map can have the array's rank."""
    return len(array.shape) <= MOST_AXES


def is_on_chunks(array: Array, columns: Range) -> bool:
    """Whether every column in that range is sure to lie on 16 bytes of an aligned row."""
    return (array.dtype.size << columns.zeros) % CHUNK_BYTES == 0


def starts_on_a_chunk(build: Builder, window: Window, columns: Range) -> Value:
    """Whether the window's left edge, whose range is `columns`, lies on 16 bytes of an aligned row."""
    if is_on_chunks(window.array, columns):
        return Const(True)
    elements = CHUNK_BYTES // window.array.dtype.size
    return build.op(opcodes.EQ, build.op(opcodes.AND, window.indices[-1], elements - 1), 0)


def can_store(build: Builder, window: Window, ranges: Sequence[Range]) -> Value:
    """Whether `store` may write a window of an array that has a map. `ranges` are those of its indices.

    The copy engine refuses to store at a negative corner, and writes whole chunks at the end of a row.
    """
    elements = CHUNK_BYTES // window.array.dtype.size
    tests = [starts_on_a_chunk(build, window, ranges[-1])]
    tests.append(build.op(opcodes.EQ, build.op(opcodes.AND, window.extents[-1], elements - 1), 0))
    corner = zip(window.indices[-2:], ranges[-2:], strict=True)
    tests += [build.op(opcodes.GE, index, 0) for index, bounds in corner if bounds.low < 0]
    return functools.reduce(functools.partial(build.op, opcodes.BOOL_AND), tests)


def coordinates(build: Builder, window: Window, ranges: Sequence[Range]) -> list[Value]:
    """The corner's place in the array's map, in the order of its indices. `ranges` are those of the indices."""
    found = []
    for index, stride in zip(window.indices[:-2], window.strides, strict=False):
        # The map gives a broadcast axis one element.
        is_broadcast = build.op(opcodes.EQ, stride, 0) if window.array.is_strided else None
        found.append(build.op(opcodes.SELECT, is_broadcast, 0, index) if is_broadcast else index)
    return [*found, *narrow_corner(build, window, ranges)]


def narrow_corner(build: Builder, window: Window, ranges: Sequence[Range]) -> list[Value]:
    """The top and the left of a window that has the same elements, and whose far corner fits in 32 bits."""
    found = []
    for index, bounds in zip(window.indices[-2:], ranges[-2:], strict=True):
        if not bounds.within(_WITH_ROOM):
            index = build.op(opcodes.MAX, build.op(opcodes.MIN, index, _CORNERS[-1]), _CORNERS[0])
        found.append(index)
    return found


def moved(build: Builder, corner: Sequence[Value], down: Value | int, across: Value | int) -> list[Value]:
    """The coordinates of a place within a window."""
    return [*corner[:-2], build.op(opcodes.ADD, corner[-2], down), build.op(opcodes.ADD, corner[-1], across)]


def _place(rank: int, first: int) -> str:
    """The operand that names a map and some coordinates, which are the instruction's operands from `first` on."""
    return f"[${first}, {{{', '.join(f'${first + 1 + axis}' for axis in range(rank))}}}]"


def load(
    build: Builder, array: Array, box: Box, corner: Sequence[Value], target: Value, barrier: Value, *, for_both: bool
) -> None:
    """Starts to copy a box to shared memory, and to count its bytes on an mbarrier. One thread runs this.

    With `for_both`, each block of the cluster gets the box and the count, at these addresses in its own memory.
    """
    rank, tensor_map = len(corner), build.op(TENSOR_MAP, attribute=TensorMap(array, box))
    name = f"cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes"
    operands = [target, barrier, tensor_map, *reversed(corner)]
    if for_both:
        text = f"{name}.multicast::cluster [$0], {_place(rank, 2)}, [$1], ${len(operands)};"
        instruction(build, text, f"rrl{'r' * rank}h", *operands, 0b11)
    else:
        instruction(build, f"{name} [$0], {_place(rank, 2)}, [$1];", f"rrl{'r' * rank}", *operands)


def store(build: Builder, array: Array, box: Box, corner: Sequence[Value], source: Value) -> None:
    """Starts to copy a box from shared memory. One thread runs this, and then commits and awaits the bulk group."""
    rank, tensor_map = len(corner), build.op(TENSOR_MAP, attribute=TensorMap(array, box))
    text = f"cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group {_place(rank, 1)}, [$0];"
    instruction(build, text, f"rl{'r' * rank}", source, tensor_map, *reversed(corner))
