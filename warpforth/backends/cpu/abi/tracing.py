"""What a traced kernel shares with the debugger that runs it.

One warp writes a *window* of its history. Each word that it runs adds an entry, and each value that it makes adds a
row, with a cell for each lane. An inactive lane's cell repeats that of the slot's last row. Floats are doubles.
"""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.backends.cpu.abi.table import Integer, Integers, Pointer, Table
from warpforth.diagnostics.sites import Site
from warpforth.ir.attributes import ProbedKind
from warpforth.ir.types import Array
from warpforth.limits import WARP, WIDEST_ACCESS

ARRAY_NUMBER_BITS = 16  # of a recorded address that may be in several arrays. Its offset lies above them.
KIND_SHIFT = 32  # a row's label has its slot below this bit, and above it the number of its kind, from 1


def array_bit(array: Array) -> int:
    """A bit that few other arrays have, by which most accesses see at once that they cannot reach the watched one."""
    return 1 << zlib.crc32(array.name.encode(errors="replace")) % 63


class Entry(Table):
    point = Integer()
    lanes = Integer()  # a mask of the active ones
    rows = Integer()  # how many the window had by then


class TraceState(Table):
    """A traced launch has one worker. Python changes this only while that is paused, or has not started."""

    block = Integer()  # with the next, the warp that records
    warp = Integer()
    probes_every_block = Integer()  # so that all their loads are watched

    entries = Pointer()
    entry_count = Integer()
    most_entries = Integer()
    rows = Pointer()
    labels = Pointer()  # a word for each row
    row_count = Integer()
    most_rows = Integer()
    points_lanes = Pointer()  # for each point, a mask of the lanes that have passed it in this window
    is_full = Integer()  # set before a pause, which must then start another window

    latest_rows = Pointer()  # for each slot
    latest_labels = Pointer()
    steps = Integers(WARP)  # how many each lane has taken

    on_pause = Pointer()  # void (), which is also called after a thread's last step
    pausing_lane = Integer()  # it pauses when this lane has taken
    pausing_steps = Integer()  # this many steps
    polling_block = Integer()  # with the next, the last thread to poll in a loop, in any warp
    polling_thread = Integer()
    memory = Integer()  # the address of the block's shared and private arrays
    vectors = Integer()  # and that of the warp's private arrays that are kept as vectors

    # An address in shared memory counts from `memory`, so the same range serves every block.
    watched_array = Integer()  # its `array_bit`, or 0
    watched_start = Integer()
    watched_bytes = Integer()
    watches_loads = Integer()
    # void (access's number, block, warp's first thread, mask of the lanes that reached the range, origin of addresses)
    on_access = Pointer()
    addresses = Integers(WARP)  # of that access
    values = Integers(WARP * WIDEST_ACCESS)  # a row for each that it stored, or else for those that an atomic replaced


class WatchedAccess(NamedTuple):
    """A load, a store or an atomic that reports itself if it reaches the watched bytes."""

    site: Site
    access: ArrayAccess
    writes: bool
    is_atomic: bool
    gives_replaced: bool  # its row of values has those that it replaced
    rows: int  # of values


class TracingLayout(NamedTuple):
    """What a debugger needs to know of a traced kernel's code."""

    kinds: tuple[ProbedKind, ...]
    accesses: tuple[WatchedAccess, ...]
    private: tuple[Array, ...]
    tables: tuple[Array, ...]
    # How the threads' copies of the private arrays lie, as `MemoryLayout` has it.
    vector_starts: Mapping[Array, int]
    granules: Mapping[Array, int]
    interleaved: int
