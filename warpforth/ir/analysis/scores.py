"""Finds the params that decide how far a loop's scores can grow, so that a variant can assume that they fit in 32 bits.

A score is an integer that a loop adds to and compares, as in dynamic programming. A comparison reads every bit, so
only a range can make it narrow, and that range is the loop's length times what an iteration adds.
"""

from collections.abc import Iterable, Sequence

from warpforth.ir.analysis.assumptions import Assumptions, ParamBounds, indexing_params, integer_params_behind
from warpforth.ir.analysis.conditional_ranges import ConditionalRanges
from warpforth.ir.analysis.loop_ranges import MOST_PARAMS_FOR_GROWTH, Growth, carried_integers, tighten_loops
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.analysis.widths import SIGNED
from warpforth.ir.nodes import Node, Value, loops_in
from warpforth.target import LARGEST_LAUNCH

# A few steps in each iteration then stay within 2^31.
LENGTHS, STEPS = range(1, 2**20 + 1), range(-(2**8), 2**8 + 1)


def score_bounds(body: Sequence[Node]) -> ParamBounds:
    """The bounds on params under which more of a kernel's scores fit in 32 bits. Most kernels have none."""
    scores: list[Value] = []
    lengths: list[Value] = []
    steps: list[Value] = []
    unknown = Ranges((), trusts_shuffles=True)
    for loop in loops_in(body):
        if not (counter := counter_of(loop)):
            continue
        if 0 < len(carried := carried_integers(loop)) <= MOST_PARAMS_FOR_GROWTH:
            growth = Growth(loop, carried, unknown)
            if growth.compares_sums:
                scores += carried
                lengths += [counter.start, counter.limit]
                steps += growth.addends
    if not scores:
        return ()
    found = dict.fromkeys(integer_params_behind(body, steps), STEPS)
    found |= dict.fromkeys(integer_params_behind(body, lengths), LENGTHS)
    bounds, usual = tuple(sorted(found.items())), Assumptions(is_small=True, counts=indexing_params(body))
    helps = bounds and _fitting(body, scores, usual._replace(bounds=bounds)) > _fitting(body, scores, usual)
    return bounds if helps else ()


def _fitting(body: Sequence[Node], values: Iterable[Value], assumptions: Assumptions) -> int:
    ranges = ConditionalRanges(body, assumptions, LARGEST_LAUNCH)
    tighten_loops(body, ranges)
    return sum(ranges.of(value).within(SIGNED) for value in values)
