"""The sanitizer's tables, each an array of 64-bit slots, and the stamps in its shadow memory.

One worker runs the blocks in turn, each block's rounds between barriers in turn, and each round's warps in turn.
So a clock that ticks as each of those starts, and at each `WARP-SYNC`, is all that ordering needs. An earlier access
is ordered before the present one if it is the same thread's, or from an earlier round of this block, or from this
warp's run before its last `WARP-SYNC`. That does not depend on which warp happened to run first.
"""

from enum import IntEnum
from typing import NamedTuple

from warpforth.ir.nodes import Op

# A stamp is one access. From its lowest bit: the thread, the site, whether it is asynchronous, and the time.
SITE_SHIFT, ASYNC_SHIFT, TIME_SHIFT = 10, 29, 30
THREAD_MASK, SITE_MASK = (1 << SITE_SHIFT) - 1, (1 << ASYNC_SHIFT - SITE_SHIFT) - 1
TICK = 1 << TIME_SHIFT  # every time below is kept in place, so that it compares with a stamp

SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4
COUNTERS = 4


class State(IntEnum):
    CLOCK = 0
    BLOCK_START = 1
    ROUND_START = 2
    WARP_START = 3
    LAST_WARP_SYNC = 4
    PENDING_SINCE = 5  # the oldest asynchronous copy that nobody has waited for
    SETTLED = 6  # copies before this were waited for before the last barrier
    BARRIERS = 7
    SITES = 8  # the address of site 0's `Record`. Sites count from 1.
    ARRAYS = 9  # the address of the first `Descriptor`
    ARRAY_COUNT = 10
    BLOCK_STARTS = 11  # the address of each block's time
    TIMED_BLOCKS = 12
    # How often each site has met each other in a finding. Site 0 stands for a write that never was.
    PAIRS = 13
    PAIR_COLUMNS = 14  # a power of two
    CONFLICT = 15  # void (the access's stamp, the earlier one's, its Descriptor, offset), while a pair's count is 0
    SLOTS = 16


class Kind(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2


class Record(IntEnum):
    """Of one site."""

    TOTALS = 0  # warps' requests, threads' accesses, the GPU's transactions, and the fewest that could have done
    GATE = 4  # the address of a slot. While that is 0, the site's accesses need only be counted.
    KIND = 5
    WIDTH = 6
    IS_SHARED = 7
    ARRAY = 8  # its Descriptor, or 0 if that is decided at run time
    FLAGS = 9
    # The last request's pattern: its mask, and its offsets from the first. For rows, those of the other three too.
    MASK = 10
    ROWS = 11
    KNOWN_COSTS = 14  # a bit for each of the COSTS
    PATTERN = 16
    # What one request of that pattern adds to the totals, for each place in a sector that it may start at.
    COSTS = 48
    SLOTS = COSTS + SECTOR_BYTES * COUNTERS


class Flag(IntEnum):
    READS = 1  # so what it meets must have been written
    IS_QUIET = 2  # a load that no write to its array can share a round with
    IS_ASYNC = 4


class Descriptor(IntEnum):
    """Of one array. A cell of shadow memory covers `1 << CELL_SHIFT` bytes, and has a stamp in each `Plane`."""

    BASE = 0
    SHADOW = 1  # 0 if nothing writes the array
    PLANE_BYTES = 2
    CELL_SHIFT = 3
    HAS_ATOMICS = 4
    CELLS = 5
    UNWRITTEN = 6  # cells, in this block
    WRITES = 7  # the address of a u32 for each element, or 0
    ELEMENT_SHIFT = 8
    # From the sites that have no one array, for each Kind.
    ACCESSES = 9
    BYTES = 12
    SLOTS = 16


class Plane(IntEnum):
    """Of many reads, two that are unordered with each other are enough to show a race with any later write."""

    WRITE = 0
    READS = 1
    ATOMICS = 3
    COUNT = 5


class WatchedSite(NamedTuple):
    op: Op
    kind: Kind
    flags: int
    acquires: bool
