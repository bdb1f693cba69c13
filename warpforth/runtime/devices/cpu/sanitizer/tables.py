"""The memory that a sanitized launch works in."""

from __future__ import annotations

import math
import mmap
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from warpforth.backends.cpu.abi import SLOT
from warpforth.backends.cpu.pointers import Reach
from warpforth.backends.cpu.watch.abi import Descriptor, Flag, Kind, Plane, Record, State
from warpforth.errors import ArgumentError
from warpforth.ir.types import Array, Space
from warpforth.runtime.devices.cpu.faults import Launch
from warpforth.runtime.devices.cuda.transfers import segments_of
from warpforth.runtime.launch.arguments import HostArray

if TYPE_CHECKING:
    from warpforth.backends.cpu.compiler import Program

_MOST_PAIR_COLUMNS = 4096
_MOST_TIMED_BLOCKS = 2**32
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0


def lazy_zeros(count: int, dtype: type[np.generic] = np.uint64) -> NDArray[Any]:
    """Only the pages that are written take memory."""
    size = max(count, 1) * np.dtype(dtype).itemsize
    try:
        if sys.platform == "win32":
            memory = mmap.mmap(-1, size)
        else:
            memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
    except (OSError, OverflowError):
        raise ArgumentError(f"the sanitizer cannot get {size:,} bytes of address space: try smaller arrays") from None
    return np.frombuffer(memory, dtype, count)


class Tables:
    def __init__(self, program: Program, launch: Launch, own_arrays: dict[Array, int]) -> None:
        self.sites = program.watched_sites
        params = zip(launch.function.params, launch.values, strict=True)
        self._hosts = {p: value for p, value in params if isinstance(p, Array) and isinstance(value, HostArray)}
        # Of arrays that start at one address, the library takes the last: so the longest.
        self.arrays = [*sorted(self._hosts, key=lambda array: self._hosts[array].size), *launch.function.shared]
        self.descriptors = np.zeros((len(self.arrays), Descriptor.SLOTS), np.uint64)
        self.records = np.zeros((len(self.sites) + 1, Record.SLOTS), np.uint64)
        self.writes: dict[Array, NDArray[np.uint32]] = {}
        self.block_starts = lazy_zeros(min(math.prod(launch.grid), _MOST_TIMED_BLOCKS))
        columns = min(1 << len(self.sites).bit_length(), _MOST_PAIR_COLUMNS)
        self.pairs = lazy_zeros(len(self.records) * columns).reshape(-1, columns)
        self._shadows: list[NDArray[Any]] = []
        self._describe_params()
        for array in launch.function.shared:
            self._give_shadow({array: own_arrays[array]}, array.size)
        self._describe_sites()
        self.state = np.zeros(State.SLOTS, np.uint64)
        tables = {
            State.SITES: self.records,
            State.ARRAYS: self.descriptors,
            State.BLOCK_STARTS: self.block_starts,
            State.PAIRS: self.pairs,
        }
        for slot, table in tables.items():
            self.state[slot] = table.ctypes.data
        self.state[[State.ARRAY_COUNT, State.TIMED_BLOCKS, State.PAIR_COLUMNS]] = (
            len(self.arrays),
            len(self.block_starts),
            columns,
        )

    def descriptor(self, array: Array) -> NDArray[np.uint64]:
        row: NDArray[np.uint64] = self.descriptors[self.arrays.index(array)]
        return row

    def array_at(self, descriptor: int) -> Array:
        return self.arrays[(descriptor - self.descriptors.ctypes.data) // (Descriptor.SLOTS * SLOT)]

    def _describe_params(self) -> None:
        """Arrays that overlap share their shadow memory, and need none unless one of them is written."""
        segments = segments_of(list(self._hosts.values()))
        for array, host in self._hosts.items():
            descriptor = self.descriptor(array)
            descriptor[Descriptor.BASE] = host.address
            if host.is_written:
                self.writes[array] = lazy_zeros(host.size // array.dtype.size, np.uint32)
                descriptor[Descriptor.WRITES] = self.writes[array].ctypes.data
                descriptor[Descriptor.ELEMENT_SHIFT] = array.dtype.size.bit_length() - 1
        for segment in dict.fromkeys(
            segments[host.address] for host in self._hosts.values() if host.is_written and host.size
        ):
            within = {
                array: host.address
                for array, host in self._hosts.items()
                if host.size and segments[host.address] is segment
            }
            self._give_shadow(within, segment.size)

    def _give_shadow(self, bases: dict[Array, int], size: int) -> None:
        start, sites = (
            min(bases.values()),
            [site for site in self.sites if not bases.keys().isdisjoint(site.op.attribute_as(Reach).arrays)],
        )
        # No access may cover only a part of a cell.
        cell = math.gcd(
            *(site.op.attribute_as(Reach).width for site in sites), *(base - start for base in bases.values()), 16
        )
        cells = -(-size // cell)
        self._shadows.append(shadow := lazy_zeros(cells * Plane.COUNT))
        for array, base in bases.items():
            descriptor = self.descriptor(array)
            descriptor[Descriptor.BASE] = base
            descriptor[Descriptor.SHADOW] = shadow.ctypes.data + (base - start) // cell * SLOT
            descriptor[Descriptor.PLANE_BYTES] = cells * SLOT
            descriptor[Descriptor.CELL_SHIFT] = cell.bit_length() - 1
            descriptor[Descriptor.HAS_ATOMICS] = any(site.kind is Kind.ATOMIC for site in sites)
            descriptor[Descriptor.CELLS] = cells

    def _describe_sites(self) -> None:
        for record, (op, kind, flags, _) in zip(self.records[1:], self.sites, strict=True):
            reach = op.attribute_as(Reach)
            record[[Record.KIND, Record.WIDTH, Record.IS_SHARED, Record.FLAGS]] = (
                kind,
                reach.width,
                reach.space is Space.SHARED,
                flags,
            )
            gate = record[Record.WIDTH :]  # which is never 0
            if len(reach.arrays) == 1:
                descriptor = self.descriptor(reach.arrays[0])
                record[Record.ARRAY] = descriptor.ctypes.data
                gate = descriptor[Descriptor.UNWRITTEN if flags & Flag.IS_QUIET else Descriptor.SHADOW :]
            record[Record.GATE] = gate.ctypes.data
