"""Estimates the time of a matrix product, in units of one multiplication in a block.

The constants for `wgmma` are fitted to timings of halves on an H100, where a unit is about 0.23 ps.
"""

from typing import NamedTuple

from warpforth.ops.common.sizing import ceil_div, has_vector_warps
from warpforth.ops.gemm.problem import Problem
from warpforth.target import Target

# Where threads fetch, a term takes as long as the tile's area, and its sides times this.
_SIDE = 32
_STORE, _SCATTERED_STORE = 32, 256  # for each element
# The copy engine fetches while the tensor cores multiply, so the slower of the two counts. It is slow to make zeros.
_COPIED_SIDE, _SIDE_PAST_AN_EDGE = 54, 216
_SIDE_BESIDE_WGMMA = 16
_STORE_BESIDE_WGMMA, _SCATTERED_STORE_BESIDE_WGMMA = 300, 1800
_TILE_BESIDE_WGMMA = 1_200_000
# For the launch that adds up split sums, for each element of its result, and for each of the parts.
_LAUNCH, _SUM, _PART = 11_000_000, 24, 12
_BYTE = 1.4  # of the operands, from the GPU's memory
_TENSOR_CORES_GAIN = 16
_NARROWEST_PAIRED = 64


class Tile(NamedTuple):
    exchanges: bool  # the kernel computes the result's transpose, from the operands' in the other order
    height: int
    width: int

    def extents(self, problem: Problem) -> tuple[int, int]:
        """The rows and the columns of the kernel's result."""
        return (problem.columns, problem.rows) if self.exchanges else (problem.rows, problem.columns)

    def down_and_along(self, problem: Problem) -> tuple[int, int]:
        """How many of these cover one matrix."""
        rows, columns = self.extents(problem)
        return ceil_div(rows, self.height), ceil_div(columns, self.width)

    def count(self, problem: Problem) -> int:
        down, along = self.down_and_along(problem)
        return problem.matrices * down * along


def blocks_at_once(target: Target) -> int:
    """On the CPU it is a constant, so that the number of threads changes no plan."""
    return 8 if has_vector_warps(target) else target.multiprocessors


def should_pair(target: Target, problem: Problem, tile: Tile) -> bool:
    """Whether the grid may be even, so that its blocks share slices of B in pairs."""
    if tile.down_and_along(problem)[0] % 2:
        return False
    # A pair starts later, and its blocks are neighbours that compete for one path to the cache.
    is_busy = tile.width >= _NARROWEST_PAIRED and 2 * tile.count(problem) > target.multiprocessors
    return is_busy or not problem.uses_wgmma(target)


def of_tiles(target: Target, problem: Problem, tile: Tile) -> int:
    area, sides = tile.height * tile.width, tile.height + tile.width
    is_scattered = tile.exchanges != problem.is_result_transposed
    tiles, blocks = tile.count(problem), blocks_at_once(target)
    if not problem.uses_wgmma(target):
        waves = ceil_div(tiles, blocks)
        return waves * (problem.terms * (area + _SIDE * sides) + area * (_SCATTERED_STORE if is_scattered else _STORE))

    def cost(outside: int) -> int:
        """Of a tile with so many of its rows and columns past the edges."""
        term = max(area + _SIDE_BESIDE_WGMMA * sides, _COPIED_SIDE * (sides - outside) + _SIDE_PAST_AN_EDGE * outside)
        store = _SCATTERED_STORE_BESIDE_WGMMA if is_scattered else _STORE_BESIDE_WGMMA
        return problem.terms * problem.factor.size // 2 * term + area * store + _TILE_BESIDE_WGMMA

    (rows, columns), (down, along) = tile.extents(problem), tile.down_and_along(problem)
    below, beside = -rows % tile.height, -columns % tile.width
    waves = ceil_div(tiles, blocks if should_pair(target, problem, tile) else (blocks - 1) | 1)
    return cost(below + beside) + (waves - 1) * cost(below // down + beside // along)


def with_reading(target: Target, problem: Problem, multiplying: int) -> int:
    """Adds the reading of the operands, which no split shortens. The longer of the two hides most of the other."""
    size = problem.matrices * (problem.rows + problem.columns) * problem.terms * problem.factor.size
    reading = int(size * _BYTE) if problem.uses_tensor_cores(target) else 0
    return max(multiplying, reading) + min(multiplying, reading) // 4


def of_adding_parts(target: Target, problem: Problem, splits: int) -> int:
    cost = _LAUNCH + problem.matrices * problem.rows * problem.columns * (_SUM + _PART * splits)
    return cost if problem.uses_tensor_cores(target) else cost // _TENSOR_CORES_GAIN
