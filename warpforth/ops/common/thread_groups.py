"""How threads are dealt to rows, for the kernels that include teams.forth."""

import bisect
import math
from typing import NamedTuple

from warpforth import limits
from warpforth.ops.common.sizing import MOST_BLOCKS_ALONG_Y, ceil_div, power_of_two, size_of, vector_width
from warpforth.ops.operation import Operation
from warpforth.runtime.arrays import ArrayRecord

BLOCK = 128
# Past a warp these rise by halves, which leaves few threads idle and makes few variants.
_TEAMS = (1, 2, 4, 8, 16, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
_ROW_SHARE = 16
_STREAM_SHARE = 8


class Stream(NamedTuple):
    """The launch of a kernel whose threads need not talk: stretches along the grid's x, and rows along its y."""

    defines: dict[str, int]
    grid: tuple[int, int]
    block: tuple[int, int]


def as_rows(array: ArrayRecord) -> tuple[int, int]:
    """How many rows lie along the last axis, and their length."""
    return math.prod(array.shape[:-1]), array.shape[-1] if array.shape else 1


def team_defines(
    operation: Operation, length: int, x: ArrayRecord, *others: ArrayRecord, most_threads: int
) -> dict[str, int]:
    """The order of a row's sum follows from its length and type alone, so neither batch nor alignment changes a bit."""
    if operation.gpu is None:
        # The CPU's vector is a warp of neighbouring elements, and its cache does the job of the registers.
        return {"TEAM": limits.WARP, "TEAMS": 1, "SHARE": 1}
    team = _TEAMS[bisect.bisect_left(_TEAMS, min(ceil_div(length, _ROW_SHARE), most_threads))]
    pack = math.gcd(length, limits.WIDEST_ACCESS // size_of(x.dtype))
    return {
        "TEAM": team,
        "TEAMS": teams_in_block(team),
        "SHARE": _ROW_SHARE,
        "PACK": pack,
        "WIDTH": min(pack, vector_width(length, x, *others)),
    }


def team_extents(defines: dict[str, int], rows: int, segments: int = 1) -> tuple[tuple[int, int], tuple[int, int]]:
    """The grid and the block that go with `team_defines`."""
    team, teams = defines["TEAM"], defines["TEAMS"]
    return (segments, min(ceil_div(rows, teams), MOST_BLOCKS_ALONG_Y)), (team, teams)


def teams_in_block(team: int) -> int:
    """A team of several warps needs the block's barrier to itself."""
    return BLOCK // team if team <= limits.WARP else 1


def stream(operation: Operation, rows: int, length: int, *operands: ArrayRecord) -> Stream:
    if operation.gpu is None:
        width, share, across, down = 1, 1, 4 * BLOCK if length > BLOCK else limits.WARP, 1
    else:
        width = vector_width(length, *operands)
        share = _STREAM_SHARE if length >= _STREAM_SHARE else width
        across = min(power_of_two(ceil_div(length, share)), BLOCK)
        down = BLOCK // across
    grid = ceil_div(length, across * share), min(ceil_div(rows, down), MOST_BLOCKS_ALONG_Y)
    return Stream({"SHARE": share, "WIDTH": width}, grid, (across, down))
