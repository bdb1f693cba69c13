"""Allocates and fills in the tables and the shadow memory of a sanitized launch."""

import math
import mmap
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.sanitizer import (
    AccessSite,
    ArrayState,
    Resident,
    ShadowCell,
    SiteState,
    State,
    TrieNode,
)
from warpforth.backends.cpu.abi.table import WORD
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.ir.types import Array, Space
from warpforth.limits import WARP, WIDEST_ACCESS
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.residency import residents_of
from warpforth.runtime.devices.host_arrays import overlapping_groups
from warpforth.runtime.views.ndarrays import extent_of
from warpforth.runtime.views.unwritten import WriteRecord
from warpforth.runtime.views.view import ArrayView

_MAX_CONFLICT_COLUMNS = 4096
_MAX_LEASE_SHIFT = 12  # in ticks
_NODES_AT_A_TIME = 1 << 15
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0


class Tables:
    """All the memory that the sanitizer's native code works in."""

    def __init__(self, launch: Launch, views: Sequence[ArrayView]) -> None:
        code = self._code = launch.program.code
        sizes = {each: launch.length_of(each) * each.dtype.size for each in code.params if isinstance(each, Array)}
        # Of the arrays that start at one address, the native code finds the last, which must be the longest.
        arrays = [*sorted(sizes, key=sizes.__getitem__), *code.shared]
        array_states = ArrayState.new_array(len(arrays))
        self.arrays = dict(zip(arrays, array_states, strict=True))
        unnumbered, *site_states = SiteState.new_array(len(code.access_sites) + 1)
        self.sites = list(zip(code.access_sites, site_states, strict=True))
        self.write_counts: dict[Array, NDArray[np.uint32]] = {}
        self.write_maps: list[NDArray[np.uint8]] = []  # of the written bytes of arrays that outlast the launch
        columns = min(1 << len(self.sites).bit_length(), _MAX_CONFLICT_COLUMNS)
        self.conflicts = _lazy_zeros((len(self.sites) + 1) * columns).reshape(-1, columns)
        self._shadows: list[NDArray[Any]] = []

        passed = (array for array in sizes if not array.is_scratch)
        slots = residents_of(code, launch.grid, launch.block, 1).most
        self._describe_params(launch, sizes, dict(zip(passed, views, strict=True)))
        for array in code.shared:
            self._allocate_shadow({array: range(array.size)}, slots)
            self.arrays[array].offset_in_slot = code.scratch_offsets[array]
        for site, site_state in self.sites:
            self._describe_site(site, site_state)

        state = self.state = State.new()
        state.sites = unnumbered.address
        state.arrays, state.array_count = array_states[0].address if arrays else 0, len(arrays)
        state.conflicts, state.conflict_columns = self.conflicts.ctypes.data, columns
        self._describe_clocks(math.prod(launch.grid), -(-math.prod(launch.block) // WARP), slots)

    def _describe_clocks(self, blocks: int, warps: int, slots: int) -> None:
        state = self.state
        state.is_scheduled, state.threads, state.slot = self._code.is_scheduled, warps * WARP, -1
        state.resident_size = Resident.SIZE + self._code.pipe_slots * WORD
        self._shadows.append(residents := _lazy_zeros(slots * state.resident_size // WORD))
        state.residents = state.resident = residents.ctypes.data
        # Each block takes at least one lease, and what they leave unused is at most a quarter of all times.
        spare_bits = 62 - abi.TIME_SHIFT - blocks.bit_length()
        state.lease_shift = abi.TIME_SHIFT + max(min(spare_bits, _MAX_LEASE_SHIFT), 0)
        state.next_lease = 1 << state.lease_shift  # the time 0 stands for no access
        self._lease_owners = _lazy_zeros(1 << 64 - state.lease_shift)
        state.lease_owners = self._lease_owners.ctypes.data
        state.keys_of_a_block = 1 + warps * (1 + WARP)
        state.trie_levels = (blocks * state.keys_of_a_block).bit_length() // abi.TRIE_DIGIT_BITS

    def add_nodes(self) -> None:
        """Supplies more memory for vector clocks."""
        self._shadows.append(nodes := _lazy_zeros(_NODES_AT_A_TIME * TrieNode.SIZE // WORD))
        self.state.nodes, self.state.unused_nodes = nodes.ctypes.data, _NODES_AT_A_TIME

    def block_of(self, stamp: int) -> int:
        return int(self._lease_owners[stamp >> self.state.lease_shift])

    def array_of(self, state_address: int) -> Array:
        """The array whose `ArrayState` lies at this address."""
        return next(array for array, state in self.arrays.items() if state.address == state_address)

    def _describe_params(self, launch: Launch, sizes: dict[Array, int], views: dict[Array, ArrayView]) -> None:
        """Params that overlap share their shadow memory, and need none unless one is written or undefined."""
        extents = {}
        for array, size in sizes.items():
            state = self.arrays[array]
            state.base = launch.address_of(array)
            if size:
                extents[array] = range(state.base, state.base + size)
                if array in views:
                    state.written_bytes = self._written_bytes_of(views[array], state.base)
                elif not array.is_zeroed:
                    self._shadows.append(written := _lazy_zeros(size, np.uint8))
                    state.written_bytes = written.ctypes.data
            if array in self._code.written:
                unit = counted_bytes(array.dtype)
                self.write_counts[array] = _lazy_zeros(size // unit, np.uint32)
                state.write_counts = self.write_counts[array].ctypes.data
                state.element_shift = unit.bit_length() - 1
        for group in overlapping_groups(extents):
            if any(array in self._code.written or self.arrays[array].written_bytes for array in group):
                self._allocate_shadow(group)

    def _written_bytes_of(self, view: ArrayView, base: int) -> int:
        """The place of the byte at `base` in the map of a view's written bytes, or 0 if none is unwritten."""
        record = view.owner
        if not isinstance(record, WriteRecord):
            return 0
        written, extent = record.written_bytes(lambda size: _lazy_zeros(size, np.uint8)), extent_of(view)
        if written is None or written[extent.start - record.address : extent.stop - record.address].all():
            return 0
        self.write_maps.append(written)
        return int(written.ctypes.data) + base - record.address

    def _allocate_shadow(self, extents: dict[Array, range], slots: int = 0) -> None:
        """Gives one shadow memory to arrays that cover these addresses. A shared array has one for each of `slots`."""
        start, stop = min(each.start for each in extents.values()), max(each.stop for each in extents.values())
        sites = [site for site in self._code.access_sites if not extents.keys().isdisjoint(site.access.arrays)]
        # No access may cover only a part of a cell.
        widths, offsets = (site.access.width for site in sites), (each.start - start for each in extents.values())
        cell_bytes = math.gcd(*widths, *offsets, WIDEST_ACCESS)
        cells = -(-(stop - start) // cell_bytes)
        self._shadows.append(shadow := _lazy_zeros(max(slots, 1) * cells * ShadowCell.SIZE // WORD))
        for array, extent in extents.items():
            state = self.arrays[array]
            state.shadow = shadow.ctypes.data + (extent.start - start) // cell_bytes * WORD
            state.first_shadow, state.slot_bytes = state.shadow, cells * ShadowCell.SIZE if slots else 0
            state.plane_bytes = cells * WORD
            state.cell_shift = cell_bytes.bit_length() - 1
            state.has_atomics = any(site.is_atomic for site in sites)
            state.cells = cells

    def _describe_site(self, site: AccessSite, state: SiteState) -> None:
        state.kind = site.kind
        state.width = site.access.width
        state.is_shared = site.access.space is Space.SHARED
        state.reads = site.reads
        state.is_race_free = site.is_race_free
        state.is_atomic = site.is_atomic
        state.orders = site.is_atomic and self._code.is_seeded
        state.acquires, state.releases = site.acquires, site.releases
        state.is_async = site.access.is_async
        if len(site.access.arrays) == 1:
            state.array = self.arrays[site.access.arrays[0]].address
            # A race-free load can only read too early, and an array with no shadow memory is never written.
            condition = ArrayState.unwritten_cells if site.is_race_free else ArrayState.shadow
            state.needs_checking = state.array + condition.offset
        else:
            state.needs_checking = state.address + SiteState.width.offset  # which is never 0


def counted_bytes(dtype: DType) -> int:
    """How many of an array's bytes share one count of writes: an element's, or those of a record's smallest number."""
    return min((counted_bytes(field.dtype) for field in dtype.fields), default=dtype.size)


def _lazy_zeros(count: int, dtype: type[np.generic] = np.uint64) -> NDArray[Any]:
    """An array of zeros in which only the pages that are written take memory."""
    size = max(count, 1) * np.dtype(dtype).itemsize
    try:
        if sys.platform == "win32":
            memory = mmap.mmap(-1, size)
        else:
            memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
    except (OSError, OverflowError):
        raise ArgumentError(f"the sanitizer cannot get {size:,} bytes of address space: try smaller arrays") from None
    return np.frombuffer(memory, dtype, count)
