"""The tables in which a block keeps track of its block tiles and checks their rules, and what its faults report."""

from enum import IntEnum

from warpforth.backends.cpu.abi.table import CACHE_LINE, Integer, Integers, Pointer, Table
from warpforth.ir.block_tiles import MOST_WARPGROUPS, WARPGROUP
from warpforth.limits import WARP

LOG_LENGTH = 256
TRAP_BITS = 24  # the low bits of a log's entry. The rest are a hash.
_MOST_WARPS = MOST_WARPGROUPS * WARPGROUP // WARP


class RoleRecord(Table):
    """The words that a role's warps run together. The first warp to reach each logs it, and the others compare."""

    logged = Integer()  # how many words
    ended_warp = Integer()  # 1 more than the number of a warp that has ended, or 0
    counts = Integers(_MOST_WARPS)  # the words that each warp has run
    hashes = Integers(_MOST_WARPS)  # of all those words and their operands
    log = Integers(LOG_LENGTH)  # a ring of the latest words: each one's trap, and the hash up to it


class PanelRecord(Table):
    """How one panel of a reserved stage has been filled so far."""

    loaded_bands = Integer()  # a bit for each
    has_stores = Integer()


class PackedRecord(Table):
    """What is known of a packed panel, whose elements follow this table.

    Where a window passes the end of its matrix, the zeros there are written only if a product comes to need them.
    """

    empty_lines = Integer(alignment=CACHE_LINE)  # the last lines, which are all zeros
    empty_elements = Integer()  # at the end of each line
    finiteness = Integer()  # a `Finiteness`
    # The rows of the matrix that the next window is likely to have, and that products have yet to prefetch.
    next_row = Pointer()
    next_rows = Integer()
    row_stride = Integer()  # in bytes
    row_bytes = Integer()


class Finiteness(IntEnum):
    UNKNOWN = 0
    FINITE = 1
    NOT_FINITE = 2  # the panel holds an infinity or a NaN


class PairRecord(Table):
    """What a block has loaded into a paired panel."""

    hash = Integer()  # of the windows, in order
    trap = Integer()  # that of the latest load


class Disagreement(IntEnum):
    """A report's `detail` for a role's word. A positive one is the trap of a word that another warp ran instead."""

    ABSENT = 0
    OPERANDS = -1


class BadFill(IntEnum):
    """A report's `detail` for a panel. Any other is the number of an element that no `PANEL!` has stored."""

    EMPTY = -1
    LOADED_TWICE = -2
    LOADED_AND_STORED = -3
    MISSING_BAND = -4
