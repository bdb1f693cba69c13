"""Finds the arrays of `X[]LOAD` and `X[]STORE` that share memory with another param in a launch.

The copy engine's accesses are ordered only against those that the kernel makes through the same param. So such an array
is not taken to have aligned rows, and its threads load and store it themselves.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from warpforth.runtime.views.view import ArrayView


class Span(NamedTuple):
    """The memory that a kernel may reach through one array param."""

    offsets: range  # in bytes, from the array's address
    is_written: bool


class PossibleOverlap(NamedTuple):
    """Two arrays, of which at least one is written. Calls that differ only in their addresses share this."""

    first: int  # among the call's arrays
    second: int
    distances: range  # from the first's address to the second's, at which their spans meet
    aligned: frozenset[str]  # those of the two that have aligned rows


def possible_overlaps(spans: Mapping[str, Span], aligned_rows: frozenset[str]) -> tuple[PossibleOverlap, ...]:
    """`spans` has each array param, in order."""
    found = []
    for (first, name), (second, other) in itertools.combinations(enumerate(spans), 2) if aligned_rows else ():
        one, two, aligned = spans[name], spans[other], aligned_rows & {name, other}
        if aligned and one.offsets and two.offsets and (one.is_written or two.is_written):
            distances = range(one.offsets.start - two.offsets.stop + 1, one.offsets.stop - two.offsets.start)
            found.append(PossibleOverlap(first, second, distances, aligned))
    return tuple(found)


def overlapping(possible: Sequence[PossibleOverlap], views: Sequence[ArrayView]) -> frozenset[str]:
    """The arrays with aligned rows whose spans meet another's, at these views' addresses."""
    found: frozenset[str] = frozenset()
    for first, second, distances, aligned in possible:
        if views[second].address - views[first].address in distances:
            found |= aligned
    return found
