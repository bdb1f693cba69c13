"""The sanitizer's tables and entry points, and the stamps in its shadow memory.

Each block has a clock, which ticks as a warp starts to run, and at each barrier, `WARP-SYNC` and release. An earlier
access is ordered before the present one if it is the same thread's, or from an earlier round of this block, or from
this warp's run before its last `WARP-SYNC`. Under the block loop that is all, and it takes a few comparisons of times.
Under the scheduler, a pair that those leave unordered goes on to `FOLLOWS`, which has the vector clocks.
"""

from enum import IntEnum
from typing import NamedTuple

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.backends.cpu.abi.table import CACHE_LINE, WORD, Integer, Integers, Pointer, Table
from warpforth.diagnostics.sites import Site
from warpforth.limits import WARP

# The functions that a sanitized kernel calls. Each takes the `State` first.
ENTER_SLOT = "sanitizer_enter_slot"  # (the slot whose block runs from now on, the address of its shared memory)
BEGIN_BLOCK = "sanitizer_begin_block"  # (the block's number)
PASS_BARRIER = "sanitizer_pass_barrier"
BEGIN_WARP = "sanitizer_begin_warp"
SYNC_WARP = "sanitizer_sync_warp"  # (first thread)
FENCE = "sanitizer_fence"  # (first thread, mask)
ARRIVE = "sanitizer_arrive"  # (first thread, the pipe's slot)
WAIT = "sanitizer_wait"  # (first thread, the slot at the pipe's other end)
TICK_CLOCK = "sanitizer_tick"
# (a stamp, a thread of the running block). It returns 1 if the thread is ordered after that stamp, and otherwise 0.
FOLLOWS = "sanitizer_follows"
# (site, first thread, mask, each lane's offset, each lane's array base or null for the site's one array, an offset
# that moves as the whole request does)
ACCESS_LANES = "sanitizer_access_lanes"
# (site, first thread, mask, the logarithm of a row's lanes, the stride, the first offset of each of `MAX_ROWS` rows)
ACCESS_ROWS = "sanitizer_access_rows"
ENTRIES = (
    *(ENTER_SLOT, BEGIN_BLOCK, PASS_BARRIER, BEGIN_WARP, SYNC_WARP, FENCE, ARRIVE, WAIT, TICK_CLOCK, FOLLOWS),
    *(ACCESS_LANES, ACCESS_ROWS),
)

MAX_ROWS = 4  # of a block, in one warp

# A stamp records one access. From its lowest bit: the thread, the site, whether it is asynchronous, and the time.
SITE_SHIFT, ASYNC_SHIFT, TIME_SHIFT = 10, 29, 30
THREAD_MASK, SITE_MASK = (1 << SITE_SHIFT) - 1, (1 << ASYNC_SHIFT - SITE_SHIFT) - 1
TICK = 1 << TIME_SHIFT  # times are kept shifted, so that they compare with stamps
NEVER = 2**64 - 1
_MOST_THREADS = THREAD_MASK + 1
TRIE_DIGIT_BITS = 3

SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4
WRITE_COUNT_BYTES = 4


class Kind(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2


class AccessSite(NamedTuple):
    """A load, a store or an atomic that the sanitizer checks. Sites are numbered from 1."""

    site: Site
    access: ArrayAccess
    kind: Kind
    reads: bool  # it uses the old value, which must therefore have been written
    is_race_free: bool  # it is a load, and barriers lie between it and every write to its array
    is_atomic: bool  # an `ATOMIC@` has the kind of a load, and any other atomic a kind of its own
    acquires: bool  # it is an atomic whose result is used
    releases: bool  # it is an `ATOMIC!`


class BlockClock(Table):
    """One block's times. They rise within the block, and say nothing of the order between blocks."""

    block = Integer()
    clock = Integer()
    lease_end = Integer()
    run_start = Integer()  # every time from this one to the present is the block's own
    block_start = Integer()
    round_start = Integer()
    warp_start = Integer()
    last_warp_sync = Integer()
    oldest_pending_copy = Integer()  # when the oldest asynchronous copy that nobody has waited for began, or `NEVER`
    copies_done_before = Integer()  # copies that began before this were waited for before the last barrier


class Resident(BlockClock):
    """One slot's block. Its times are kept here while another block runs. Each pipe's slots' vector clocks follow."""

    warp_syncs = Integers(_MOST_THREADS // WARP)  # the time of each warp's last
    # For each thread: its vector clock, the one that its next atomic write releases, and the stamp of the last write by
    # another thread that one of its atomics has read.
    known = Integers(_MOST_THREADS)
    fenced = Integers(_MOST_THREADS)
    observed = Integers(_MOST_THREADS)


class TrieNode(Table):
    """A part of some vector clocks."""

    references = Integer()
    children = Integers(1 << TRIE_DIGIT_BITS)  # nodes, or at the lowest level times


class State(BlockClock):
    """The running block's times, and the addresses of the other tables."""

    is_scheduled = Integer()
    threads = Integer()  # in a block, with the absent lanes of its last warp
    slot = Integer(signed=True)
    resident = Pointer()  # that slot's
    residents = Pointer()
    resident_size = Integer()
    next_lease = Integer()  # its first time
    lease_shift = Integer()  # the logarithm of a lease's length
    lease_owners = Pointer()  # the block that has each
    keys_of_a_block = Integer()  # in a vector clock
    trie_levels = Integer()
    free_node = Integer()  # the first of a list
    nodes = Integer()  # the address of an array, whose first `unused_nodes` have never been used
    unused_nodes = Integer()
    on_no_nodes = Pointer()  # void (), which supplies another array
    barriers = Integer()  # how many have been passed
    sites = Pointer()  # a `SiteState` for each site's number
    arrays = Pointer()  # an `ArrayState` for each array
    array_count = Integer()
    # A matrix of how often each site has conflicted with each other. Column 0 is for reads of unwritten memory.
    conflicts = Pointer()
    conflict_columns = Integer()  # a power of two
    # void (the access's stamp, the earlier one's, the `ArrayState`, the offset), called while the pair's count is 0
    on_conflict = Pointer()
    # Some bytes of one array. Each request that reaches them is reported before it is checked.
    watched_array = Pointer()  # its `ArrayState`
    watched_offset = Integer()
    watched_bytes = Integer()
    on_watched = Pointer()  # void (the site, the first thread, the mask of the lanes that reach them)


class Counters(Table):
    """What some requests would cost a GPU."""

    requests = Integer()  # by a warp
    accesses = Integer()  # by a thread
    transactions = Integer()
    fewest_transactions = Integer()


class SiteState(Counters):
    """One site: its totals so far, what it does, and the cost of the pattern that it last accessed."""

    # It points to a word. While that is 0, the site's accesses need only be counted.
    needs_checking = Pointer()
    kind = Integer()
    width = Integer()
    is_shared = Integer()
    reads = Integer()
    is_race_free = Integer()
    is_atomic = Integer()
    is_async = Integer()
    orders = Integer()  # it is an atomic, in a kernel where those can order accesses
    acquires = Integer()
    releases = Integer()
    array = Pointer()  # its `ArrayState`, or null if the array is chosen at run time
    last_mask = Integer()
    last_row_distances = Integers(MAX_ROWS - 1)  # from the first row
    known_costs = Integer()  # a bit for each of `costs` that holds for the last pattern
    last_pattern = Integers(WARP, alignment=CACHE_LINE)  # each lane's offset from the first active one's
    # The `Counters` of one request with that pattern, for each byte of a sector at which it may start.
    costs = Integers(SECTOR_BYTES * Counters.SIZE // WORD)


class ArrayState(Table):
    """One array. Its shadow memory has a `ShadowCell` for each `1 << cell_shift` bytes."""

    base = Integer()  # its address
    shadow = Pointer()  # null if nothing writes the array
    plane_bytes = Integer()
    # A shared array, and its shadow memory, lie once in each slot. For any other, `slot_bytes` is 0.
    offset_in_slot = Integer()
    first_shadow = Pointer()
    slot_bytes = Integer()  # of shadow memory
    cell_shift = Integer()
    has_atomics = Integer()
    cells = Integer()
    unwritten_cells = Integer()  # in this block
    # For global memory that started undefined: a byte for each of its own, which is 1 once that is written. Or null.
    written_bytes = Pointer()
    write_counts = Pointer()  # a u32 for each element, or null
    element_shift = Integer()
    # For each `Kind`, the totals from the sites whose array is chosen at run time.
    accesses = Integers(len(Kind))
    bytes_moved = Integers(len(Kind))


class ShadowCell(Table):
    """The stamps that are kept for one cell. Two unordered reads are enough to show a race with any later write.

    Each word of a cell lies in a plane of its own, `ArrayState.plane_bytes` after the one before. So a warp's stamps
    are adjacent, and a plane that is never written takes no memory.
    """

    write = Integer()
    reads = Integers(2)
    atomics = Integers(2)  # those that write
    atomic_reads = Integers(2)
    # Where atomics order accesses: the stamp of the last to write, and the vector clock that the value carries.
    last_update = Integer()
    released = Integer()
