"""Chooses the shapes and the grid with which `matmul-tiles` computes a product on a target."""

from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ir.block_tiles import PANEL_ALIGNMENT, ROWS_OF_A_WARPGROUP, SIDE_STEP
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps
from warpforth.ops.plan import Defines
from warpforth.target import Feature, Target

# A tile's height and width, from the largest down.
_SHAPES = [(128, 256), (128, 128), (64, 128), (64, 64)]
# On the CPU two stages are enough, which leaves room for a taller tile. Narrow results have one of their own.
_SHAPES_FOR_VECTOR_WARPS = [(192, 256), (128, 192), *_SHAPES, (128, 16)]
# A tile takes as long as its area, and its sides times this, for what it must fetch and store.
_COST_OF_A_SIDE = 32
_WIDEST_FOR_FMAS = 128  # of a tile whose workers cannot take the loader's registers
_SLICE_BYTES = 128  # in a row of a slice of A: the widest swizzle
_MOST_STAGES = 6
# Without `wgmma`, slices are made shorter unless two can be on their way while a third is multiplied.
_ENOUGH_STAGES = 3
_STAGING_BYTES = 32 * 1024  # of shared memory, through which the copy engine stores the results


class Tiling(NamedTuple):
    height: int
    width: int
    depth: int
    stages: int
    blocks: int
    overlaps: bool  # a product starts before the last one's stage is released

    @property
    def defines(self) -> Defines:
        shape: Defines = {"HEIGHT": self.height, "WIDTH": self.width, "DEPTH": self.depth}
        return {**shape, "STAGES": self.stages, "OVERLAPS": int(self.overlaps)}


def choose_tiling(target: Target, dtype: DType, rows: int, columns: int, terms: int, splits: int) -> Tiling:
    def tiles(shape: tuple[int, int]) -> int:
        return ceil_div(rows, shape[0]) * ceil_div(columns, shape[1]) * splits

    def cost(shape: tuple[int, int]) -> int:
        waves = ceil_div(tiles(shape), _blocks_at_once(target))
        return waves * (shape[0] * shape[1] + _COST_OF_A_SIDE * sum(shape))

    has_warp_products = not has_vector_warps(target) and Feature.WARPGROUPS not in target.features
    if has_vector_warps(target):
        shapes, depth = _SHAPES_FOR_VECTOR_WARPS, SIDE_STEP if terms <= 2 * SIDE_STEP else 4 * SIDE_STEP
    else:
        shapes, depth = _SHAPES, _SLICE_BYTES // dtype.size
    if has_warp_products and dtype == dtypes.F32:
        shapes = [each for each in shapes if each[1] <= _WIDEST_FOR_FMAS]
    height, width = shape = min((each for each in shapes if _stages(target, dtype, each, depth) >= 2), key=cost)
    # One warpgroup of workers cannot hide its own latencies, so a second block shares the multiprocessor.
    resident = 2 if has_warp_products and height == ROWS_OF_A_WARPGROUP and tiles(shape) > target.multiprocessors else 1
    if has_warp_products and _stages(target, dtype, shape, depth, resident) < _ENOUGH_STAGES:
        depth //= 2
    most_blocks = resident * blocks_per_wave(target)
    blocks = tiles(shape) if has_vector_warps(target) else min(tiles(shape), most_blocks)
    if ceil_div(rows, height) % 2 and not blocks % 2:  # tiles do not come in pairs, so blocks must not
        blocks += 1 if blocks == tiles(shape) and blocks != most_blocks else -1
    stages = _stages(target, dtype, shape, depth, resident)
    overlaps = has_vector_warps(target) or (not has_warp_products and dtype != dtypes.F32)
    return Tiling(height, width, depth, stages, min(blocks, target.limits.grid[0]), overlaps)


def _blocks_at_once(target: Target) -> int:
    """On the CPU it is a constant, so that the number of threads changes no plan."""
    return 8 if has_vector_warps(target) else target.multiprocessors


def _stages(target: Target, dtype: DType, shape: tuple[int, int], depth: int, resident: int = 1) -> int:
    """The stages of each of the blocks that are resident on one multiprocessor."""
    reserved = 2 * PANEL_ALIGNMENT + (_STAGING_BYTES if Feature.WARPGROUPS in target.features else 0)
    fitting = (target.limits.shared_bytes // resident - reserved) // (sum(shape) * depth * dtype.size)
    return min(fitting, 2 if has_vector_warps(target) else _MOST_STAGES)
