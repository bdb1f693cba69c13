"""Chooses the splits, the tiles and the grid with which `matmul-tiles` computes a product on a target."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth import dtypes
from warpforth.ir.block_tiles import PANEL_ALIGNMENT, ROWS_OF_A_WARPGROUP, SIDE_STEP
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps
from warpforth.ops.gemm import costs
from warpforth.ops.gemm.costs import Tile
from warpforth.ops.gemm.problem import Problem
from warpforth.ops.gemm.split_k import SHORTEST_SEGMENT, accurate_segment
from warpforth.ops.plan import Defines
from warpforth.target import Feature, Target

# A tile's height and width, from the largest down.
_SHAPES = [(128, 256), (128, 128), (64, 128), (64, 64), (64, 32), (64, 16)]
_SHAPES_FOR_WGMMA = [(128, 256), (128, 192), (128, 128), (128, 64), *_SHAPES[2:]]
# On the CPU a tile costs nothing past the matrix's edges. The smaller is for results that would leave threads idle.
_LARGE_TILE_FOR_VECTOR_WARPS, _SMALL_TILE_FOR_VECTOR_WARPS = Tile(False, 256, 192), Tile(False, 128, 96)
_DEPTH_FOR_VECTOR_WARPS, _SEGMENT_FOR_VECTOR_WARPS = 128, 2048
_WIDEST_IF_SHORT_OF_REGISTERS = 128
_SLICE_BYTES = 128  # in a row of a slice of A: the widest swizzle
_MOST_STAGES = 6
# Without `wgmma`, slices are made shorter unless two can be on their way while a third is multiplied.
_ENOUGH_STAGES = 3
# With it, small tiles of long sums have slices of twice the length, to keep enough bytes on their way.
_SMALL_TILE, _LONG_SUM = 64 * 64, 1024
_STAGING_BYTES = 32 * 1024  # of shared memory, through which the copy engine stores the results


class Tiling(NamedTuple):
    tile: Tile
    depth: int
    stages: int
    blocks: int
    overlaps: bool  # a product starts before the last one's stage is released
    adds_slices: bool  # the threads add up the slices' products

    @property
    def defines(self) -> Defines:
        shape: Defines = {"HEIGHT": self.tile.height, "WIDTH": self.tile.width, "DEPTH": self.depth}
        return {**shape, "STAGES": self.stages, "OVERLAPS": self.overlaps, "ADDS-SLICES": self.adds_slices}


def choose_segment(target: Target, problem: Problem) -> int:
    """The terms in each split of the sums, or 0 for whole sums. Splits keep digits, and make more blocks."""
    if not problem.factor.is_float:
        return 0
    terms = problem.terms
    longest = accurate_segment(problem.result, problem.rows, problem.columns, terms) or terms
    if has_vector_warps(target):
        has_few_tiles = _SMALL_TILE_FOR_VECTOR_WARPS.count(problem) < costs.blocks_at_once(target) // 2
        segment = _SEGMENT_FOR_VECTOR_WARPS if has_few_tiles else max(longest, _SEGMENT_FOR_VECTOR_WARPS)
        return segment if terms >= 2 * segment else 0

    def multiplying(parts: Problem) -> int:
        return costs.with_reading(target, problem, costs.of_tiles(target, parts, _best_tile(target, parts)))

    def cost(segment: int) -> int:
        if segment >= terms:
            return multiplying(problem)
        splits = ceil_div(terms, segment)
        parts = problem._replace(matrices=problem.matrices * splits, terms=segment, is_result_transposed=False)
        return multiplying(parts) + costs.of_adding_parts(target, problem, splits)

    steps = ceil_div(terms, SHORTEST_SEGMENT)
    counts = range(2, min(steps, costs.blocks_at_once(target)) + 1)
    even = {ceil_div(steps, count) * SHORTEST_SEGMENT for count in counts}
    segment = min([longest, *sorted((each for each in even if each < longest), reverse=True)], key=cost)
    return segment if segment < terms else 0


def choose_tiling(target: Target, problem: Problem, *, is_split: bool = False) -> Tiling:
    """For a product whose sums are split, each split of a matrix counts as a matrix."""
    if has_vector_warps(target):
        return _for_vector_warps(target, problem, is_split=is_split)
    tile, depth = _best_tile(target, problem), _depth(problem)
    tiles, uses_wgmma = tile.count(problem), problem.uses_wgmma(target)
    has_warp_products = Feature.WARPGROUPS not in target.features
    # One warpgroup of workers cannot hide its own latencies, so a second block shares the multiprocessor.
    resident = 2 if has_warp_products and tile.height == ROWS_OF_A_WARPGROUP and tiles > target.multiprocessors else 1
    if has_warp_products and _stages(target, problem, tile, depth, resident) < _ENOUGH_STAGES:
        depth //= 2
    if uses_wgmma and tile.height * tile.width <= _SMALL_TILE and problem.terms >= _LONG_SUM:
        depth *= 2
    most_blocks = resident * blocks_per_wave(target)
    blocks = min(tiles, most_blocks)
    if not blocks % 2 and not costs.should_pair(target, problem, tile):
        blocks += 1 if blocks == tiles and blocks != most_blocks else -1
    return Tiling(
        tile=tile,
        depth=depth,
        stages=_stages(target, problem, tile, depth, resident),
        blocks=min(blocks, target.limits.grid[0]),
        overlaps=uses_wgmma,
        adds_slices=problem.has_short_accumulators(target),
    )


def _for_vector_warps(target: Target, problem: Problem, *, is_split: bool) -> Tiling:
    """A block for each tile. Products prefetch the next slice, so one stage is enough."""
    large, small = (
        each._replace(exchanges=problem.is_result_transposed)
        for each in (_LARGE_TILE_FOR_VECTOR_WARPS, _SMALL_TILE_FOR_VECTOR_WARPS)
    )
    fills_large = (
        min(large.extents(problem)) > small.height and large.count(problem) >= costs.blocks_at_once(target) // 2
    )
    tile = large if fills_large and not is_split else small
    blocks = min(tile.count(problem) | 1, target.limits.grid[0])  # an even grid would promise pairs
    return Tiling(tile, _DEPTH_FOR_VECTOR_WARPS, stages=1, blocks=blocks, overlaps=False, adds_slices=False)


def _best_tile(target: Target, problem: Problem) -> Tile:
    return min(_tiles(target, problem), key=lambda tile: costs.of_tiles(target, problem, tile))


def _tiles(target: Target, problem: Problem) -> Iterator[Tile]:
    """Those that the target has room for."""
    shapes = _SHAPES_FOR_WGMMA if problem.uses_wgmma(target) else _SHAPES
    for height, width in shapes:
        for exchanges in problem.is_result_transposed, not problem.is_result_transposed:
            tile = Tile(exchanges, height, width)
            has_stages = _stages(target, problem, tile, _depth(problem)) >= 2
            if has_stages and _is_wide_enough(problem, tile) and not _would_spill(target, problem, tile):
                yield tile


def _is_wide_enough(problem: Problem, tile: Tile) -> bool:
    """The narrowest tiles are only for results that they span, since each column of them reads all of A."""
    return tile.width >= _side_step(problem) and (tile.width > SIDE_STEP or tile.extents(problem)[1] <= SIDE_STEP)


def _would_spill(target: Target, problem: Problem, tile: Tile) -> bool:
    if tile.width <= _WIDEST_IF_SHORT_OF_REGISTERS:
        return False
    if problem.factor in dtypes.F8_TYPES:  # the workers hold two sums, or else widen the operands
        return True
    if Feature.WARPGROUPS in target.features:  # the workers take the loader's registers
        return False
    if problem.factor in dtypes.HALVES:  # both of the kernel's operands are transposed
        return problem.is_left_transposed == problem.is_right_transposed != tile.exchanges
    return problem.factor == dtypes.F32 or not problem.is_along


def _side_step(problem: Problem) -> int:
    return SIDE_STEP * (2 if problem.factor.size == 1 else 1)


def _depth(problem: Problem) -> int:
    return _SLICE_BYTES // problem.factor.size


def _stages(target: Target, problem: Problem, tile: Tile, depth: int, resident: int = 1) -> int:
    """The stages of each of the blocks that are resident on one multiprocessor."""
    reserved = 2 * PANEL_ALIGNMENT + (_STAGING_BYTES if Feature.WARPGROUPS in target.features else 0)
    each_stage = (tile.height + tile.width) * depth * problem.factor.size
    fitting = (target.limits.shared_bytes // resident - reserved) // each_stage
    return min(fitting, _MOST_STAGES)
