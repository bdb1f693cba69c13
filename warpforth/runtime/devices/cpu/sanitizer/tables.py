"""Allocates and fills in the tables and the shadow memory of a sanitized launch."""

import math
import mmap
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpforth.backends.cpu.abi.sanitizer import AccessSite, ArrayState, ShadowCell, SiteState, State
from warpforth.backends.cpu.abi.table import WORD
from warpforth.errors import ArgumentError
from warpforth.ir.types import Array, Space
from warpforth.limits import WIDEST_ACCESS
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.host_arrays import overlapping_groups
from warpforth.runtime.views.ndarrays import extent_of
from warpforth.runtime.views.unwritten import WriteRecord
from warpforth.runtime.views.view import ArrayView

_MAX_CONFLICT_COLUMNS = 4096
_MAX_BLOCK_STARTS = 2**32
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0


class Tables:
    """All the memory that the sanitizer's native code works in. It is complete after `place_shared_arrays`."""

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
        self.block_starts = _lazy_zeros(min(math.prod(launch.grid), _MAX_BLOCK_STARTS))
        columns = min(1 << len(self.sites).bit_length(), _MAX_CONFLICT_COLUMNS)
        self.conflicts = _lazy_zeros((len(self.sites) + 1) * columns).reshape(-1, columns)
        self._shadows: list[NDArray[Any]] = []

        passed = (array for array in sizes if not array.is_scratch)
        self._describe_params(launch, sizes, dict(zip(passed, views, strict=True)))
        for array in code.shared:
            self._allocate_shadow({array: range(array.size)})
        for site, site_state in self.sites:
            self._describe_site(site, site_state)

        state = self.state = State.new()
        state.sites = unnumbered.address
        state.arrays, state.array_count = array_states[0].address if arrays else 0, len(arrays)
        state.block_starts, state.block_start_count = self.block_starts.ctypes.data, len(self.block_starts)
        state.conflicts, state.conflict_columns = self.conflicts.ctypes.data, columns

    def place_shared_arrays(self, scratch: int) -> None:
        """Records where the shared arrays lie, given the address of the worker's scratch memory."""
        for array in self._code.shared:
            self.arrays[array].base = scratch + self._code.scratch_offsets[array]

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
                self.write_counts[array] = _lazy_zeros(launch.length_of(array), np.uint32)
                state.write_counts = self.write_counts[array].ctypes.data
                state.element_shift = array.dtype.size.bit_length() - 1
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
        self._shadows.append(written)
        return int(written.ctypes.data) + base - record.address

    def _allocate_shadow(self, extents: dict[Array, range]) -> None:
        """Gives one shadow memory to arrays that cover these addresses."""
        start, stop = min(each.start for each in extents.values()), max(each.stop for each in extents.values())
        sites = [site for site in self._code.access_sites if not extents.keys().isdisjoint(site.access.arrays)]
        # No access may cover only a part of a cell.
        widths, offsets = (site.access.width for site in sites), (each.start - start for each in extents.values())
        cell_bytes = math.gcd(*widths, *offsets, WIDEST_ACCESS)
        cells = -(-(stop - start) // cell_bytes)
        self._shadows.append(shadow := _lazy_zeros(cells * ShadowCell.SIZE // WORD))
        for array, extent in extents.items():
            state = self.arrays[array]
            state.shadow = shadow.ctypes.data + (extent.start - start) // cell_bytes * WORD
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
        state.is_async = site.access.is_async
        if len(site.access.arrays) == 1:
            state.array = self.arrays[site.access.arrays[0]].address
            # A race-free load can only read too early, and an array with no shadow memory is never written.
            condition = ArrayState.unwritten_cells if site.is_race_free else ArrayState.shadow
            state.needs_checking = state.array + condition.offset
        else:
            state.needs_checking = state.address + SiteState.width.offset  # which is never 0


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
