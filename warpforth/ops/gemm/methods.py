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
    SHORT_DOTS = auto()  # a vector's lanes along several sums at once, in `matmul-short-dots`
    COLUMNS = auto()  # a thread for a few elements, in `matmul-columns`
    STRIPS = auto()  # a vector's lanes along each row, in `matmul-strips`


_THIN = 16  # a side that leaves most of any tile empty
_SHORT_SUM = 128  # terms, which take about as long to multiply as one vector's lanes do to add up
_MOST_DEALT_TERMS = 4  # of each row, which strips deal out to their lanes with a shuffle
_TERMS_WORTH_A_SCATTER = 6  # for each element of a short row of the result
_FEW_RESULTS = 12  # which take less time one by one than strips take to start on a matrix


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
    if problem.is_left_along and problem.is_right_along and few <= FEW_ROWS:
        if terms >= _SHORT_SUM:
            return Method.DOTS
        if _suits_short_dots(problem):
            return Method.SHORT_DOTS
    if problem.factor == dtypes.F64:
        return Method.STRIPS
    # Strips widen each element of A whenever they use it.
    side = _THIN if problem.factor == dtypes.F32 else _THIN // 2
    is_small = max(few, terms) <= 3 * side or rows * columns <= (3 * side) ** 2
    return Method.STRIPS if few <= side or terms <= 2 * side or is_small else Method.TILES


def _suits_short_dots(problem: Problem) -> bool:
    rows, columns, terms = problem.rows, problem.columns, problem.terms
    if rows * columns <= _FEW_RESULTS:
        return terms > 0
    is_scattered = columns > 1 and (rows > columns or columns < FEW_ROWS)
    return terms > (_TERMS_WORTH_A_SCATTER * min(rows, columns) if is_scattered else _MOST_DEALT_TERMS)
