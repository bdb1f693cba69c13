"""Divides a smooth length among the tiles of `vector-pass`, which has a column in each lane of a processor's vector."""

import math

from warpforth.ops.common.sizing import ceil_div, vector_lanes
from warpforth.ops.fourier import factors
from warpforth.target import Target

_TILE_BYTES, _SPARE_ROWS = 192 * 1024, 128  # as the kernel has them
_LONGEST_FIRST_RADIX = 512  # of two, whose tables lie end to end
_CACHED_BYTES = 32 * 1024  # of a tile that stays in a first-level cache
_MOST_IN_ONE_PASS = 96 * 1024  # the bytes of a tile past which two passes may be quicker
_MOST_PADDING = 1.2  # at which they still are
_SHORTEST_RUN = 64  # in points, to be worth a loop


def defines(target: Target, point_bytes: int) -> dict[str, int]:
    return {"WIDTH": _lanes(target, point_bytes), "VECTOR-BYTES": target.vector_bytes}


def launch_radices(target: Target, length: int, point_bytes: int) -> list[int]:
    """The share of the length that each launch transforms."""
    if length <= factors.LARGEST_RADIX or first_radix(target, length, point_bytes) < length:
        return [length]
    pairs = _pairs(length, _lanes(target, point_bytes))
    return list(pairs[0][1:]) if pairs else factors.pass_radices(length)


def first_radix(target: Target, length: int, point_bytes: int) -> int:
    """That of two passes in one launch, or the length itself if they do not fit or do not pay."""
    lanes = _lanes(target, point_bytes)
    if length <= min(_rows_in(target, _MOST_IN_ONE_PASS), factors.LARGEST_RADIX):
        return length
    for padding, first, last in _pairs(length, lanes):
        rows = _SPARE_ROWS + ceil_div(first, lanes) * (lanes + _padded(last, lanes))
        fits = rows <= _rows_in(target, _TILE_BYTES) and first <= _LONGEST_FIRST_RADIX
        if fits and (length > factors.LARGEST_RADIX or padding <= _MOST_PADDING):
            return first
    return length


def signals_in_a_column(target: Target, length: int, point_bytes: int) -> int:
    """Enough short signals to make a run of whole vectors. A small tile is fetched while the last is transformed."""
    whole = math.lcm(length, _lanes(target, point_bytes) // 2)
    run = whole if whole <= _rows_in(target, _CACHED_BYTES) else length
    return ceil_div(_SHORTEST_RUN, run) * run // length


def pace(*radices: int) -> int:
    """The rows of a tile for each butterfly, over all the rounds of these passes."""
    butterflies = sum(1 / each for radix in radices for each in factors.round_radices(radix))
    return math.ceil(1 / butterflies) if butterflies else 0


def _pairs(length: int, lanes: int) -> list[tuple[float, int, int]]:
    """Each way to make two passes, the best first, with the factor by which idle lanes add to the work."""
    found = []
    for first in range(max(ceil_div(length, factors.LARGEST_RADIX), 2), min(length // 2, factors.LARGEST_RADIX) + 1):
        if length % first == 0:
            last = length // first
            found.append(((_padded(first, lanes) / first + _padded(last, lanes) / last) / 2, first, last))
    # Radices that differ much make a large tile.
    return sorted(found, key=lambda each: (each[0] + max(each[1:]) / min(each[1:]) / 50, -each[1]))


def _lanes(target: Target, point_bytes: int) -> int:
    return vector_lanes(target, point_bytes // 2)


def _rows_in(target: Target, tile_bytes: int) -> int:
    return tile_bytes // (2 * target.vector_bytes)


def _padded(size: int, lanes: int) -> int:
    return ceil_div(size, lanes) * lanes
