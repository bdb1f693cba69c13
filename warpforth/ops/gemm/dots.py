"""Computes a product as separate dot products, where its matrices would leave a tile almost empty."""

from warpforth import dtypes, limits
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.matrices import Matrices
from warpforth.ops.gemm.problem import Problem
from warpforth.ops.plan import Defines, PlanBuilder
from warpforth.target import Target

SEGMENT = 8192  # the most terms for one warp
_FEW_ELEMENTS = 16  # in a matrix of the result, which gain little from sharing their operands
_SMALL_MATRIX, _LARGE_BATCH, _SHORT_SUM = 64, 64, 32


def lanes_for(target: Target, problem: Problem, matrices: Matrices) -> int:
    """The lanes that should share each dot product, or 0 if tiles are faster."""
    warps = matrices.c.length * (problem.terms // SEGMENT + 1)
    if not problem.factor.is_float or problem.factor == dtypes.TF32 or warps > limits.DIMENSION:
        return 0
    elements = problem.rows * problem.columns
    is_vector = 1 in (problem.rows, problem.columns)
    if problem.terms <= _SHORT_SUM:
        return int(problem.matrices >= _LARGE_BATCH and (elements <= _SMALL_MATRIX or is_vector))
    # With tensor cores, a tile reads a matrix at the memory's speed however empty the other operand is.
    has_adjacent_terms = matrices.a.has_unit_stride and matrices.b.transposed().has_unit_stride
    streams = is_vector and has_adjacent_terms and not problem.uses_tensor_cores(target)
    return limits.WARP if elements <= _FEW_ELEMENTS or streams else 0


def launch(plan: PlanBuilder, matrices: Matrices, finishing: Finishing, segment: int, *, lanes: int) -> None:
    """With a `segment`, the first axis of `c` has all the splits' parts."""
    a, b, c = matrices
    defines: Defines = {"T": str(a.dtype), "TB": str(b.dtype), "RESULT": str(c.dtype), "LANES": lanes}
    arrays = {"A": a, "B": b.transposed(), "C": c}
    finishing.launch(plan, "gemm/matmul-dots", defines, {**arrays, "SEGMENT": segment, "ELEMENTS": c.length})
