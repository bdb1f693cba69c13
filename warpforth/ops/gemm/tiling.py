"""Chooses the splits, the tiles and the grid with which `matmul-tiles` computes a product on a target."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ir.block_tiles import PANEL_ALIGNMENT, ROWS_OF_A_WARPGROUP, SIDE_STEP
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps
from warpforth.ops.gemm.split_k import SHORTEST_SEGMENT, accurate_segment
from warpforth.ops.plan import Defines
from warpforth.target import Feature, Target

# A tile's height and width, from the largest down.
_SHAPES = [(128, 256), (128, 128), (64, 128), (64, 64), (64, 32), (64, 16)]
# On the CPU two stages are enough, which leaves room for a taller tile.
_SHAPES_FOR_VECTOR_WARPS = [(192, 256), (128, 192), *_SHAPES[:4], (128, 32), (128, 16)]
_WIDEST_FOR_FMAS = 128  # of a tile whose workers cannot take the loader's registers
_WIDEST_FOR_TWO_SUMS = 128
_SLICE_BYTES = 128  # in a row of a slice of A: the widest swizzle
_MOST_STAGES = 6
# Without `wgmma`, slices are made shorter unless two can be on their way while a third is multiplied.
_ENOUGH_STAGES = 3
_STAGING_BYTES = 32 * 1024  # of shared memory, through which the copy engine stores the results

# Costs count the time of one multiplication in a block. For each term, a tile takes as long as its area, and its sides
# times this for what it must fetch.
_COST_OF_A_SIDE = 32
_COST_OF_A_STORE, _COST_OF_A_SCATTERED_STORE = 32, 256
# What a second launch costs, and each element of the parts that it adds, beside products of halves on tensor cores.
_COST_OF_A_LAUNCH, _COST_OF_A_PART = 12_000_000, 11
_TENSOR_CORES_GAIN = 16


class Problem(NamedTuple):
    """All that decides how a product is divided."""

    factor: DType  # what the operands are multiplied as
    result: DType | str
    matrices: int
    rows: int
    columns: int
    terms: int
    is_along: bool = False  # the terms of a sum are adjacent in both operands
    is_result_transposed: bool = False


class Tiling(NamedTuple):
    exchanges: bool  # the kernel computes the result's transpose, from the operands' in the other order
    height: int
    width: int
    depth: int
    stages: int
    blocks: int
    overlaps: bool  # a product starts before the last one's stage is released
    adds_slices: bool  # the threads add up the slices' products

    @property
    def defines(self) -> Defines:
        shape: Defines = {"HEIGHT": self.height, "WIDTH": self.width, "DEPTH": self.depth}
        return {**shape, "STAGES": self.stages, "OVERLAPS": self.overlaps, "ADDS-SLICES": self.adds_slices}


class _Tile(NamedTuple):
    exchanges: bool
    height: int
    width: int

    def down_and_along(self, problem: Problem) -> tuple[int, int]:
        """How many of these cover a matrix of the kernel's result."""
        rows, columns = (problem.columns, problem.rows) if self.exchanges else (problem.rows, problem.columns)
        return ceil_div(rows, self.height), ceil_div(columns, self.width)

    def count(self, problem: Problem) -> int:
        down, along = self.down_and_along(problem)
        return problem.matrices * down * along

    def cost(self, target: Target, problem: Problem) -> int:
        area, is_scattered = self.height * self.width, self.exchanges != problem.is_result_transposed
        products = problem.terms * (area + _COST_OF_A_SIDE * (self.height + self.width))
        stores = area * (_COST_OF_A_SCATTERED_STORE if is_scattered else _COST_OF_A_STORE)
        return ceil_div(self.count(problem), _blocks_at_once(target)) * (products + stores)


def choose_segment(target: Target, problem: Problem) -> int:
    """The terms in each split of the sums, or 0 for whole sums. Splits keep digits, and make more blocks."""
    if not problem.factor.is_float:
        return 0
    terms, elements = problem.terms, problem.matrices * problem.rows * problem.columns
    longest = accurate_segment(problem.result, problem.rows, problem.columns, terms) or terms
    is_fast = Feature.TENSOR_CORES in target.features and problem.factor not in (dtypes.F32, dtypes.F64)

    def cost(segment: int) -> int:
        if segment >= terms:
            return _best_tile(target, problem).cost(target, problem)
        splits = ceil_div(terms, segment)
        parts = problem._replace(matrices=problem.matrices * splits, terms=segment, is_result_transposed=False)
        adding = _COST_OF_A_LAUNCH + _COST_OF_A_PART * splits * elements
        return _best_tile(target, parts).cost(target, parts) + adding // (1 if is_fast else _TENSOR_CORES_GAIN)

    steps = ceil_div(terms, SHORTEST_SEGMENT)
    even = {ceil_div(steps, splits) * SHORTEST_SEGMENT for splits in range(2, min(steps, _blocks_at_once(target)) + 1)}
    segment = min([longest, *sorted((each for each in even if each < longest), reverse=True)], key=cost)
    return segment if segment < terms else 0


def choose_tiling(target: Target, problem: Problem) -> Tiling:
    """For a product whose sums are split, each split of a matrix counts as a matrix."""
    tile, depth = _best_tile(target, problem), _depth(target, problem)
    tiles, uses_wgmma = tile.count(problem), _uses_wgmma(target, problem)
    has_warp_products = not has_vector_warps(target) and Feature.WARPGROUPS not in target.features
    # One warpgroup of workers cannot hide its own latencies, so a second block shares the multiprocessor.
    resident = 2 if has_warp_products and tile.height == ROWS_OF_A_WARPGROUP and tiles > target.multiprocessors else 1
    if has_warp_products and _stages(target, problem, tile, depth, resident) < _ENOUGH_STAGES:
        depth //= 2
    most_blocks = resident * blocks_per_wave(target)
    blocks = tiles if has_vector_warps(target) else min(tiles, most_blocks)
    if tile.down_and_along(problem)[0] % 2 and not blocks % 2:  # tiles do not come in pairs, so blocks must not
        blocks += 1 if blocks == tiles and blocks != most_blocks else -1
    return Tiling(
        *tile,
        depth=depth,
        stages=_stages(target, problem, tile, depth, resident),
        blocks=min(blocks, target.limits.grid[0]),
        overlaps=has_vector_warps(target) or uses_wgmma,
        adds_slices=_adds_slices(target, problem),
    )


def _best_tile(target: Target, problem: Problem) -> _Tile:
    return min(_tiles(target, problem), key=lambda tile: tile.cost(target, problem))


def _tiles(target: Target, problem: Problem) -> Iterator[_Tile]:
    """Those that the target has room for."""
    narrowest, widest = _side_step(problem), _widest(target, problem)
    for height, width in _SHAPES_FOR_VECTOR_WARPS if has_vector_warps(target) else _SHAPES:
        tile = _Tile(problem.is_result_transposed, height, width)
        if narrowest <= width <= widest and _stages(target, problem, tile, _depth(target, problem)) >= 2:
            yield from (tile, tile._replace(exchanges=not tile.exchanges))


def _widest(target: Target, problem: Problem) -> int:
    if _adds_slices(target, problem):
        return _WIDEST_FOR_TWO_SUMS
    has_spare_registers = has_vector_warps(target) or Feature.WARPGROUPS in target.features
    return _WIDEST_FOR_FMAS if problem.factor == dtypes.F32 and not has_spare_registers else _SHAPES[0][1]


def _uses_wgmma(target: Target, problem: Problem) -> bool:
    takes_operands = problem.factor in dtypes.HALVES or (problem.is_along and problem.factor != dtypes.F32)
    return Feature.WARPGROUPS in target.features and takes_operands


def _adds_slices(target: Target, problem: Problem) -> bool:
    return Feature.TENSOR_CORES in target.features and problem.factor in dtypes.F8_TYPES


def _side_step(problem: Problem) -> int:
    return SIDE_STEP * (2 if problem.factor.size == 1 else 1)


def _depth(target: Target, problem: Problem) -> int:
    if has_vector_warps(target):
        return _side_step(problem) if problem.terms <= 2 * SIDE_STEP else 4 * SIDE_STEP
    return _SLICE_BYTES // problem.factor.size


def _blocks_at_once(target: Target) -> int:
    """On the CPU it is a constant, so that the number of threads changes no plan."""
    return 8 if has_vector_warps(target) else target.multiprocessors


def _stages(target: Target, problem: Problem, tile: _Tile, depth: int, resident: int = 1) -> int:
    """The stages of each of the blocks that are resident on one multiprocessor."""
    reserved = 2 * PANEL_ALIGNMENT + (_STAGING_BYTES if Feature.WARPGROUPS in target.features else 0)
    each_stage = (tile.height + tile.width) * depth * min(problem.factor.size, dtypes.F32.size)
    fitting = (target.limits.shared_bytes // resident - reserved) // each_stage
    return min(fitting, 2 if has_vector_warps(target) else _MOST_STAGES)
