"""Trades a large kernel's speed for the time that it takes to compile.

LLVM spends milliseconds on each operation on a whole warp, and more as the code grows.
"""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from warpforth.backends.cpu.analysis.opcodes import ON_PIPES, ON_TILES, VECTOR_LOAD, VECTOR_STORE
from warpforth.backends.cpu.analysis.shapes import Shapes
from warpforth.backends.cpu.analysis.warp_layout import WarpLayout
from warpforth.backends.cpu.processor import Processor
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import optimising_cost
from warpforth.ir.nodes import Node, Op, walk
from warpforth.limits import WARP, Dim3

# The most operations on vectors for each width. Past the last, threads run one at a time, unoptimised.
_WIDTHS = ((1000, WARP), (4000, 4))
MAX_COST_TO_OPTIMISE = 30_000  # of the graph
MAX_SIZE_TO_OPTIMISE = 125_000  # of the code
_MAX_SIZE_TO_TUNE = 50_000
_WEIGHT_OF_AN_ACCESS = 4  # or a division: each has a fast path and a slow one


class TooLargeToOptimiseError(Exception):
    """The code has turned out larger than the graph suggested."""


class Attempt(IntEnum):
    """The ways to emit a kernel. Each is tried if the one before gives too much code to optimise."""

    UNROLLED = auto()
    OPTIMISED = auto()
    PLAIN = auto()


class Effort(NamedTuple):
    """How wide a kernel's vectors are, and how hard LLVM works on it."""

    layout: WarpLayout
    level: int  # of LLVM's optimisation


def weight_of_code(layout: WarpLayout, processor: Processor) -> int:
    """How many times its own size the code counts towards the limit.

    Before AVX-512, many operations on a vector of 64-bit integers have no instruction, and LLVM writes them out.
    """
    return 1 if layout.lanes == 1 or processor.has("avx512dq") else 3


def tuning(size: int) -> str:
    """The function attribute that turns off tuning for the processor in code of this size, or an empty string.

    For some processors LLVM schedules a second time, in time that grows with the square of the spills.
    """
    return ' "tune-cpu"="generic"' if size > _MAX_SIZE_TO_TUNE else ""


def fewest_lanes(body: Sequence[Node]) -> int:
    """The fewest lanes that a warp may have. A tile is spread over all 32, however small the block."""
    on_tiles = (*ON_TILES, *ON_PIPES, *opcodes.MATRIX_LOADS)
    return WARP if any(isinstance(node, Op) and node.opcode in on_tiles for node in walk(body)) else 1


def choose(body: Sequence[Node], block: Dim3, attempt: Attempt, *, sanitize: bool) -> Effort:
    """The most effort that this kernel's size allows."""
    ops = [node for node in walk(body) if isinstance(node, Op)]
    min_lanes = fewest_lanes(body)
    needs_whole_warp = sanitize or min_lanes > 1 or any(op.opcode in opcodes.WARP_WIDE for op in ops)
    can_optimise = attempt is not Attempt.PLAIN and optimising_cost(body) <= MAX_COST_TO_OPTIMISE
    if needs_whole_warp:
        return Effort(WarpLayout(block, WARP, min_lanes), 2 if can_optimise else 0)
    if not can_optimise:
        return Effort(WarpLayout(block, 1), 0)
    if len(ops) * _WEIGHT_OF_AN_ACCESS <= _WIDTHS[0][0]:
        return Effort(WarpLayout(block), 2)
    shapes = Shapes(body, WarpLayout(block))
    weight = sum(
        1 if op.opcode.pure or op.opcode in (VECTOR_LOAD, VECTOR_STORE) else _WEIGHT_OF_AN_ACCESS
        for op in ops
        if shapes.stride(op) is None
    )
    width = next((width for most, width in _WIDTHS if weight <= most), None)
    return Effort(WarpLayout(block, width), 2) if width else Effort(WarpLayout(block, 1), 0)
