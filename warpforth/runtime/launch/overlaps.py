"""Finds the arrays that a GPU variant must not make the most of, because they share memory with another in a launch.

A read-only load may give stale data if the launch writes the same memory through another param. And the copy engine's
accesses are ordered only against those that the kernel makes through the same param. So an array of `X[]LOAD` or
`X[]STORE` that overlaps another is not taken to have aligned rows, and its threads load and store it themselves.
"""

import itertools
from collections.abc import Mapping
from typing import NamedTuple


class Span(NamedTuple):
    """The memory that a kernel may reach through one array param."""

    offsets: range  # in bytes, from the array's address
    is_written: bool


class PossibleOverlap(NamedTuple):
    """Two arrays, of which at least one is written. Calls that differ only in their addresses share this."""

    first: int  # among the call's arrays
    second: int
    distances: range  # from the first's address to the second's, at which their spans meet
    affected: frozenset[str]  # those of the two whose code must then differ


def possible_overlaps(spans: Mapping[str, Span], watched: frozenset[str]) -> tuple[PossibleOverlap, ...]:
    """The overlaps that would affect one of the `watched` arrays. `spans` has each array param, in order."""
    found = []
    for (first, name), (second, other) in itertools.combinations(enumerate(spans), 2) if watched else ():
        one, two = spans[name], spans[other]
        if (one.is_written or two.is_written) and one.offsets and two.offsets and (affected := watched & {name, other}):
            distances = range(one.offsets.start - two.offsets.stop + 1, one.offsets.stop - two.offsets.start)
            found.append(PossibleOverlap(first, second, distances, affected))
    return tuple(found)
