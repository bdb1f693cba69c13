"""The formats of ggml's quantised blocks that ggml-blocks.forth and ggml-lanes.forth decode."""

from typing import NamedTuple

from warpforth import dtypes
from warpforth.ops.common.sizing import ceil_div
from warpforth.ops.definition import choice
from warpforth.ops.plan import ArrayRef, Defines, PlanBuilder
from warpforth.text import one_of

GROUP = 32  # the weights that every format is read in
_WEIGHTS_FOR_A_BLOCK = 2**14  # of the CPU's threads: a microsecond's work


class Format(NamedTuple):
    weights: int  # in a block
    size: int  # of a block, in bytes
    alignment: int
    run: int  # the weights that a GPU's lane decodes at once: more where the scales are costly to unpack


FORMATS = {
    "q4_k": Format(weights=256, size=144, alignment=16, run=8),
    "q5_k": Format(weights=256, size=176, alignment=16, run=8),
    "q6_k": Format(weights=256, size=210, alignment=2, run=8),
    "q4_0": Format(weights=32, size=18, alignment=2, run=4),
    "q5_0": Format(weights=32, size=22, alignment=2, run=4),
    "q8_0": Format(weights=32, size=34, alignment=2, run=4),
}
format_name = choice(FORMATS, one_of(list(FORMATS)))


def take_blocks(plan: PlanBuilder, name: str, format: Format) -> ArrayRef:
    """Takes a matrix of blocks as it lies, or a copy if a block's bytes are apart or misaligned."""
    blocks = plan.strided_input(name, [dtypes.U8], [2])
    return blocks if blocks.has_unit_stride and blocks.stride_alignment >= format.alignment else plan.copied(blocks)


def lane_defines(format: str) -> Defines:
    """What tells the format to a kernel that includes ggml-lanes.forth."""
    block = FORMATS[format]
    defines: Defines = {"DECODE": format, "GROUPS": block.weights // GROUP, "BLOCK-BYTES": block.size}
    return {**defines, "UNPACK": f"{format}-SCALE"} if block.weights > GROUP else defines


def in_blocks(array: ArrayRef, length: int) -> ArrayRef:
    """The array with its rows divided into blocks. An index within a block then needs no check."""
    *leading, width = array.shape
    *strides, step = array.byte_strides
    return array.restrided((*leading, width // length, length), (*strides, length * step, step), 0)


def rows_for_a_block(width: int) -> int:
    """How many rows of so many weights each block of the CPU's threads takes."""
    return ceil_div(_WEIGHTS_FOR_A_BLOCK, max(width, GROUP))
