"""The radix sort for a GPU: by one block if a row fits in its tile, and otherwise by a launch for each digit."""

import math

from warpforth import dtypes
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div
from warpforth.ops.plan import OUT, ArrayRef, Defines, PlanBuilder
from warpforth.ops.scans.launches import scan_rows
from warpforth.ops.sorting.problem import SortProblem
from warpforth.target import Feature, Target

_DIGIT_BITS = 8  # as tile-ranks.forth has it
_DIGITS = 2**_DIGIT_BITS
_SMALL_TILE = 256, 4  # threads, and items for each
THREADS, MOST_ITEMS = 384, 18
_REGISTERS_FOR_ITEMS = 24  # in a thread. Three blocks then fit in the registers, and two in 99 KiB of shared memory
_FEWEST_ROUNDS = 4
_HISTOGRAM_SPAN = 2048
_HISTOGRAM_WAVES = 4


def add_tiled_sort(plan: PlanBuilder, target: Target, problem: SortProblem) -> None:
    length = problem.rows.length
    registers = ceil_div(problem.x.itemsize, 4) + problem.has_positions
    items = min(_REGISTERS_FOR_ITEMS // registers, MOST_ITEMS)
    threads, items = _SMALL_TILE if length <= math.prod(_SMALL_TILE) else (THREADS, items)
    defines = {**_common_defines(problem), "GREATEST": problem.order.greatest, "THREADS": threads, "ITEMS": items}
    if length <= threads * items:
        plan.launch("sorting/block-rows", defines, {**problem.rows.arrays, "KEY-BITS": problem.order.bits})
    else:
        _add_passes(plan, target, problem, defines, _rounds(target, problem, items))


def _rounds(target: Target, problem: SortProblem, items: int) -> int:
    """How many of its items a thread uses: fewer if that gives more multiprocessors a tile, or evens out a row's."""
    most = min(max(ceil_div(problem.x.length, THREADS * blocks_per_wave(target)), _FEWEST_ROUNDS), items)
    tiles = ceil_div(problem.rows.length, THREADS * most)
    return ceil_div(problem.rows.length, THREADS * tiles)


def _common_defines(problem: SortProblem) -> Defines:
    return {**problem.defines, "WIDTH": 8 * problem.x.itemsize}


def _add_passes(plan: PlanBuilder, target: Target, problem: SortProblem, defines: Defines, rounds: int) -> None:
    rows, shifts = problem.rows.rows, range(0, problem.order.bits, _DIGIT_BITS)
    tiles = ceil_div(problem.rows.length, rounds * THREADS)
    is_chained = Feature.BLOCK_PROGRESS in target.features
    if is_chained:
        states, tickets = _add_histograms(plan, target, problem, len(shifts), tiles)
    else:
        tallies, ends = (plan.scratch((rows, _DIGITS, tiles), dtypes.U32) for _ in range(2))
    source, destinations = {"X": problem.x}, _destinations(plan, problem, len(shifts))
    if (first := destinations[0].get("VALUES")) and first.name == OUT:  # which may be X itself
        source = {"X": plan.copied(problem.x)}
    for number, (shift, destination) in enumerate(zip(shifts, destinations, strict=True)):
        scalars = {"ROWS": rows, "TILES": tiles, "ROUNDS": rounds, "SHIFT": shift}
        if is_chained:
            own_states = states.sliced(0, number, number + 1).reshaped(*states.shape[1:])
            places = {"STATES": own_states, "TICKETS": tickets.sliced(0, number, number + 1)}
        else:
            plan.launch("sorting/radix-pass", defines, {"X": source["X"], "TALLIES": tallies, **scalars})
            scan_rows(plan, target, tallies.reshaped(rows, _DIGITS * tiles), ends.reshaped(rows, _DIGITS * tiles))
            places = {"ENDS": ends}
        plan.launch("sorting/radix-pass", defines, {**source, **destination, **places, **scalars})
        if destination is not destinations[-1]:
            source = {"X": destination["VALUES"]}
            if problem.has_positions:
                source["POSITIONS"] = destination["ORDER"].reshaped(rows, problem.rows.length)


def _add_histograms(
    plan: PlanBuilder, target: Target, problem: SortProblem, passes: int, tiles: int
) -> tuple[ArrayRef, ArrayRef]:
    """Gives the states and the tickets with which the passes start."""
    rows = problem.rows.rows
    states, tickets = plan.scratch((passes, rows, tiles + 1, _DIGITS), dtypes.I32), plan.scratch((passes,), dtypes.I32)
    parts = min(
        ceil_div(_HISTOGRAM_WAVES * blocks_per_wave(target), rows), ceil_div(problem.rows.length, _HISTOGRAM_SPAN)
    )
    plan.launch(
        "sorting/histograms",
        {**_common_defines(problem), "PASSES": passes},
        {"X": problem.x, "STATES": states, "TICKETS": tickets, "TILES": tiles, "PARTS": parts},
    )
    return states, tickets


def _destinations(plan: PlanBuilder, problem: SortProblem, passes: int) -> list[dict[str, ArrayRef]]:
    """The arrays that each pass writes. Before the last, two sets take turns, and one borrows any VALUES."""
    results = {name: array for name, array in problem.rows.arrays.items() if name != "X"}
    shape, sides = problem.x.shape, []
    for side in range(min(passes - 1, 2)):
        arrays = {"VALUES": results["VALUES"] if side and "VALUES" in results else plan.scratch(shape, problem.x.dtype)}
        if problem.has_positions:
            arrays["ORDER"] = plan.scratch(shape, dtypes.U32)
        sides.append(arrays)
    return [*(sides[later % 2] for later in reversed(range(passes - 1))), results]
