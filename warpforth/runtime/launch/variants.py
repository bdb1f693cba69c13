"""Picks the variant of a kernel's GPU code that a launch may use, by what that code may assume.

A launch has the header's block or another. It is large, or small, or small with each integer that it indexes by
from 1 to `SMALL`. So a kernel has at most five variants by size, or seven if it has the bounds of
`ir/analysis/scores.py`. `CheckedCall.assumptions` adds what depends on where the arrays lie.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS, SMALL, THREADS_THAT_ALWAYS_FIT, Assumptions, ParamBounds
from warpforth.ir.types import Scalar
from warpforth.limits import Dim3


def assumptions_for(
    indexing_params: Sequence[Scalar],
    lengths: Iterable[int],
    scalars: Mapping[str, int | float],
    grid: Dim3,
    usual_block: Dim3 | None,
    score_bounds: ParamBounds = (),
) -> Assumptions:
    """The most that holds of a launch on arrays of these `lengths`. A block is given only if most launches have it."""
    dimensions = frozenset(param for param in indexing_params if param.is_dimension)
    small = Assumptions(usual_block, is_small=True, counts=dimensions)
    fitting = frozenset(param for param in indexing_params if 1 <= scalars[param.name] <= SMALL)
    if grid[0] > small.most_blocks or max(lengths, default=0) > SMALL or not dimensions <= fitting:
        return NO_ASSUMPTIONS
    if len(fitting) < len(indexing_params):
        return small
    are_bounded = all(integers.start <= scalars[param.name] < integers.stop for param, integers in score_bounds)
    return small._replace(counts=fitting, bounds=score_bounds if are_bounded else ())


def most_threads(block: Dim3, header_block: Dim3 | None) -> int | None:
    """The threads of the header's block, if it has no fewer than `block`, and could run out of registers."""
    threads = math.prod(header_block or ())
    return threads if threads > THREADS_THAT_ALWAYS_FIT and math.prod(block) <= threads else None
