"""The sort for a processor with caches, where one thread is fastest at a segment that fits in them."""

from warpforth import dtypes
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, power_of_two
from warpforth.ops.plan import ArrayRef, PlanBuilder
from warpforth.ops.scans.launches import scan_rows
from warpforth.ops.sorting.problem import SortProblem
from warpforth.target import Target

LONGEST_SEGMENT = 2**16  # a longer row is first dealt into buckets
IN_A_BUCKET = 2**12
_MOST_BUCKETS = 2**11
IN_A_CHUNK = 2**16
_MOST_CHUNKS = 64


def add_cached_sort(plan: PlanBuilder, target: Target, problem: SortProblem) -> None:
    rows, length = problem.rows.rows, problem.rows.length
    is_dealt = length > LONGEST_SEGMENT
    slots = rows if is_dealt else min(rows, blocks_per_wave(target))
    work = {"WORK": plan.scratch((2, slots, length), problem.x.dtype)}
    if problem.has_positions:
        work["WORK-POSITIONS"] = plan.scratch((2, slots, length), dtypes.U32)
    buckets = _add_partition(plan, target, problem, work) if is_dealt else {}
    plan.launch("sorting/sort-segments", problem.defines, {**problem.rows.arrays, **work, **buckets})


def _add_partition(
    plan: PlanBuilder, target: Target, problem: SortProblem, work: dict[str, ArrayRef]
) -> dict[str, ArrayRef]:
    """Deals each row into the first side of `work`, and gives the arrays that describe its buckets."""
    rows, length = problem.rows.rows, problem.rows.length
    buckets = min(power_of_two(ceil_div(length, IN_A_BUCKET)), _MOST_BUCKETS)
    chunks = min(ceil_div(length, IN_A_CHUNK), _MOST_CHUNKS)
    tallies, ends = (plan.scratch((rows, buckets, chunks), dtypes.U32) for _ in range(2))
    is_sorted = plan.scratch((rows, chunks), dtypes.BOOL)
    defines = {**problem.defines, "MOST-BUCKETS": _MOST_BUCKETS, "KEEPS-BITS": "VALUES" in problem.rows.arrays}
    arrays = {"X": problem.x, "IS-SORTED": is_sorted}
    dealt = {name.replace("WORK", "DEALT"): each.reshaped(rows, length) for name, each in work.items()}
    plan.launch("sorting/partition", defines, {**arrays, "TALLIES": tallies})
    scan_rows(plan, target, tallies.reshaped(rows, buckets * chunks), ends.reshaped(rows, buckets * chunks))
    plan.launch("sorting/partition", defines, {**arrays, **dealt, "ENDS": ends})
    return {"ENDS": ends, "IS-SORTED": is_sorted}
