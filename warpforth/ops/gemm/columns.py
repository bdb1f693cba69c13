"""Computes a product on a GPU with a thread for every few elements, where a side is too short to fill a tile."""

from warpforth.ops.common.sizing import ceil_div, power_of_two
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.matrices import Matrices, with_axis_of_one
from warpforth.ops.gemm.problem import Problem
from warpforth.ops.gemm.split_k import SplitK, accurate_segment
from warpforth.ops.plan import Argument, PlanBuilder
from warpforth.target import Target

_ROWS = 4  # for each thread
_SHORTEST_SEGMENT = 64
_THREADS_OF_A_MULTIPROCESSOR = 1024  # that keep enough loads on their way


def choose_segment(target: Target, problem: Problem) -> int:
    """Splits keep digits, and give more threads."""
    few, many = sorted((problem.rows, problem.columns))
    threads = problem.matrices * ceil_div(few, _ROWS) * many
    splits = max(target.multiprocessors * _THREADS_OF_A_MULTIPROCESSOR // threads, 1)
    segment = max(power_of_two(ceil_div(problem.terms, splits)), _SHORTEST_SEGMENT)
    longest = accurate_segment(problem.result, problem.rows, problem.columns, problem.terms)
    return min(segment, longest) if longest else segment if problem.terms > 2 * segment else 0


def launch(plan: PlanBuilder, target: Target, matrices: Matrices, finishing: Finishing, split: SplitK) -> None:
    """Neighbouring threads take neighbouring elements of whichever array is the largest."""
    (rows, terms), columns = matrices.a.shape[-2:], matrices.c.shape[-1]
    problem = matrices.problem()
    if terms > min(rows, columns):
        exchanges = rows > columns and problem.is_left_transposed
    else:
        exchanges = problem.is_result_transposed
    a, b, _ = matrices.transposed() if exchanges else matrices
    defines = {**matrices.types, "T": str(a.dtype), "TB": str(b.dtype)}
    arguments: dict[str, Argument] = {"A": with_axis_of_one(a), "B": with_axis_of_one(b), "C-TRANSPOSED": exchanges}
    finishing.launch(plan, "gemm/matmul-columns", {**defines, "ROWS": _ROWS}, arguments | split.arguments(plan))
