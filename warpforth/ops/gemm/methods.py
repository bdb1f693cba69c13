"""Chooses the kernel for a matrix product. Sizes are run-time values, so any number of shapes need only a few."""

from enum import Enum, auto

from warpforth import dtypes
from warpforth.limits import WARP
from warpforth.ops.common.sizing import has_vector_warps
from warpforth.ops.gemm.problem import FEW_ROWS, Problem
from warpforth.target import Feature, Target


class Method(Enum):
    TILES = auto()  # block tiles, in `matmul-tiles`
    SQUARES = auto()  # a square of sums in each thread, in `matmul-scalar`
    DOTS = auto()  # a warp's lanes along each sum, in `matmul-dots`
    COLUMNS = auto()  # a thread for a few elements, in `matmul-columns`
    STRIPS = auto()  # a vector's lanes along each row, in `matmul-strips`


_THIN = 16  # a side that leaves most of any tile empty


def choose(target: Target, problem: Problem) -> Method:
    has_tiles = Feature.TILES in target.features and problem.factor != dtypes.F64
    in_tiles = Method.TILES if has_tiles else Method.SQUARES
    if not problem.factor.is_float or problem.factor == dtypes.TF32:
        return in_tiles
    if has_vector_warps(target):
        return _for_vector_warps(problem)
    (few, many), terms = sorted((problem.rows, problem.columns)), problem.terms
    is_tuned, is_small = problem.is_worth_tuning(target), many <= _THIN
    # With tensor cores, a tile reads a matrix at the memory's speed however empty the other operand is.
    thin = FEW_ROWS if not is_tuned else 0 if problem.uses_tensor_cores(target) else FEW_ROWS // 2
    if few > thin and not is_small and terms > thin:
        return in_tiles if is_tuned else Method.SQUARES
    is_long_side_along = problem.is_left_along if problem.rows > problem.columns else problem.is_right_along
    return Method.DOTS if terms > WARP and (is_long_side_along or is_small) else Method.COLUMNS


def _for_vector_warps(problem: Problem) -> Method:
    rows, columns, terms = problem.rows, problem.columns, problem.terms
    few = min(rows, columns)
    fewest_terms = max(WARP, _THIN * few)  # that repay a sum across the lanes
    if problem.is_left_along and problem.is_right_along and few <= FEW_ROWS and terms >= fewest_terms:
        return Method.DOTS
    if problem.factor == dtypes.F64:
        return Method.STRIPS
    # Strips widen each element of A whenever they use it.
    side = _THIN if problem.factor == dtypes.F32 else _THIN // 2
    return Method.STRIPS if few <= side or terms <= 2 * side or rows * columns <= (3 * side) ** 2 else Method.TILES
