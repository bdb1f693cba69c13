"""Computes a product as dot products, where one operand has few rows and the terms of the other are adjacent."""

from warpforth.limits import WARP
from warpforth.ops.common.compensated_sums import LONGEST_UNCOMPENSATED_ROW
from warpforth.ops.common.sizing import ceil_div, has_vector_warps, power_of_two, vector_lanes
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.matrices import Matrices
from warpforth.ops.gemm.problem import Problem
from warpforth.ops.gemm.split_k import SplitK, sum_type
from warpforth.ops.plan import Argument, Defines, PlanBuilder
from warpforth.target import Target

_ROWS, _WARPS = 4, 4
_MANY_ROWS = 16
_LONGEST_SEGMENT, _SHORTEST_SEGMENT = 8192, 1024
_ACCURATE_STEPS = 64  # of each lane, in sums that are long enough to need compensation
_WARPS_OF_A_MULTIPROCESSOR = 32  # that keep enough loads on their way
_BYTES_FOR_A_VECTOR_WARP = 2**17  # of the long operand, which the next rows of the other then find in the cache


def _lanes(target: Target, problem: Problem) -> int:
    """On the CPU each sum takes two registers."""
    return 2 * vector_lanes(target, sum_type(problem.factor).size) if has_vector_warps(target) else WARP


def _groups_for_each_warp(target: Target, problem: Problem) -> int:
    """If just enough warps to fill a GPU shared them."""
    return (
        problem.matrices
        * problem.rows
        * problem.columns
        // (_ROWS * target.multiprocessors * _WARPS_OF_A_MULTIPROCESSOR)
    )


def choose_segment(target: Target, problem: Problem) -> int:
    """Splits keep digits, and on a GPU give more warps."""
    segment = (
        _LONGEST_SEGMENT if problem.terms <= LONGEST_UNCOMPENSATED_ROW else _ACCURATE_STEPS * _lanes(target, problem)
    )
    if not has_vector_warps(target):
        warps = ceil_div(problem.matrices * problem.rows * problem.columns, _ROWS)
        splits = max(target.multiprocessors * _WARPS_OF_A_MULTIPROCESSOR // warps, 1)
        segment = min(max(power_of_two(ceil_div(problem.terms, splits)), _SHORTEST_SEGMENT), segment)
    return segment if problem.terms > 2 * segment else 0


def launch(plan: PlanBuilder, target: Target, matrices: Matrices, finishing: Finishing, split: SplitK) -> None:
    """The kernel's B is the operand that has many rows, or else one whose terms are adjacent."""
    problem = matrices.problem()
    exchanges = (problem.is_left_along, problem.rows) > (problem.is_right_along, problem.columns)
    if max(problem.rows, problem.columns) > _MANY_ROWS:
        exchanges = problem.rows > problem.columns
    a, b, _ = matrices.transposed() if exchanges else matrices
    terms = split.segment or problem.terms
    lanes, warps = _lanes(target, problem), 1 if has_vector_warps(target) else _WARPS
    if has_vector_warps(target):
        groups = min(ceil_div(_BYTES_FOR_A_VECTOR_WARP, _ROWS * terms * b.itemsize), lanes)
    else:  # short sums share the work of finding a warp's place, if that leaves enough warps
        groups = max(min(_SHORTEST_SEGMENT // terms, _groups_for_each_warp(target, problem)), 1)
    defines: Defines = {**matrices.types, "T": str(a.dtype), "TB": str(b.dtype), "ROWS": _ROWS}
    defines = {**defines, "LANES": lanes, "WARPS": warps}
    arguments: dict[str, Argument] = {"A": a, "B": b.transposed(), "C-TRANSPOSED": exchanges, "GROUPS": groups}
    finishing.launch(plan, "gemm/matmul-dots", defines, arguments | split.arguments(plan))
