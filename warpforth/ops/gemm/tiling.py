"""Chooses the shapes and the grid with which `matmul-tiles` computes a product on a target."""

from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.ir.block_tiles import PANEL_ALIGNMENT, SIDE_STEP
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps
from warpforth.ops.plan import Defines
from warpforth.target import Feature, Target

# A tile's height and width, from the largest down.
_SHAPES = [(128, 256), (128, 128), (64, 128), (64, 64)]
# On the CPU two stages are enough, which leaves room for a taller tile. Narrow results have one of their own.
_SHAPES_FOR_VECTOR_WARPS = [(192, 256), (128, 192), *_SHAPES, (128, 16)]
# A tile takes as long as its area, and its sides times this, for what it must fetch and store.
_COST_OF_A_SIDE = 32
_SLICE_BYTES = 128  # in a row of a slice of A: the widest swizzle
_MOST_STAGES = 6
_STAGING_BYTES = 32 * 1024  # of shared memory, through which the copy engine stores the results


class Tiling(NamedTuple):
    height: int
    width: int
    depth: int
    stages: int
    blocks: int

    @property
    def defines(self) -> Defines:
        return {"HEIGHT": self.height, "WIDTH": self.width, "DEPTH": self.depth, "STAGES": self.stages}


def choose_tiling(target: Target, dtype: DType, rows: int, columns: int, terms: int, splits: int) -> Tiling:
    def tiles(shape: tuple[int, int]) -> int:
        return ceil_div(rows, shape[0]) * ceil_div(columns, shape[1]) * splits

    def cost(shape: tuple[int, int]) -> int:
        waves = ceil_div(tiles(shape), _blocks_at_once(target))
        return waves * (shape[0] * shape[1] + _COST_OF_A_SIDE * sum(shape))

    if has_vector_warps(target):
        shapes, depth = _SHAPES_FOR_VECTOR_WARPS, SIDE_STEP if terms <= 2 * SIDE_STEP else 4 * SIDE_STEP
    else:
        shapes, depth = _SHAPES, _SLICE_BYTES // dtype.size
    height, width = shape = min((each for each in shapes if _stages(target, dtype, each, depth) >= 2), key=cost)
    blocks = tiles(shape) if has_vector_warps(target) else min(tiles(shape), blocks_per_wave(target))
    if ceil_div(rows, height) % 2 and not blocks % 2:  # tiles do not come in pairs, so blocks must not
        blocks += 1 if blocks == tiles(shape) and blocks != blocks_per_wave(target) else -1
    return Tiling(height, width, depth, _stages(target, dtype, shape, depth), min(blocks, target.limits.grid[0]))


def _blocks_at_once(target: Target) -> int:
    """On the CPU it is a constant, so that the number of threads changes no plan."""
    return 8 if has_vector_warps(target) else target.multiprocessors


def _stages(target: Target, dtype: DType, shape: tuple[int, int], depth: int) -> int:
    reserved = 2 * PANEL_ALIGNMENT + (_STAGING_BYTES if Feature.WARPGROUPS in target.features else 0)
    fitting = (target.limits.shared_bytes - reserved) // (sum(shape) * depth * dtype.size)
    return min(fitting, 2 if has_vector_warps(target) else _MOST_STAGES)
