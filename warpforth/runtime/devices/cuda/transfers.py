"""Copies of a launch's host arrays on the GPU."""

import functools
import math
import struct
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from warpforth.runtime.devices import host_arrays
from warpforth.runtime.devices.base import ArraySlot
from warpforth.runtime.devices.cuda import memory
from warpforth.runtime.devices.cuda.driver import call
from warpforth.runtime.devices.cuda.resources import Resources
from warpforth.runtime.devices.packed_arrays import PackedArray, pack_sparse
from warpforth.runtime.views.ndarrays import elements_at
from warpforth.runtime.views.view import ArrayView


class Transfers:
    """Moves one launch's host arrays to the GPU and back, on its stream. `cleanup` releases the copies."""

    def __init__(self, resources: Resources, stream: int, cleanup: ExitStack) -> None:
        self._resources = resources
        self._stream = stream
        self._cleanup = cleanup
        self._written: list[host_arrays.Relocated] = []
        self._packed: dict[PackedArray, int] = {}  # with the address of each one's copy

    def upload(self, arguments: bytes, slots: Sequence[ArraySlot], views: Sequence[ArrayView]) -> bytes:
        """Gives the packed arguments with the copies' addresses."""
        patched, unpacked = bytearray(arguments), dict(zip(slots, views, strict=True))
        self._cleanup.callback(self._packed.clear)  # which holds their memory for as long as a copy may be queued
        for packed in pack_sparse(slots, views):
            del unpacked[packed.slot]
            self._packed[packed] = self._copy_of(packed.address, packed.size)
            struct.pack_into("=Q", patched, packed.slot.offset, self._packed[packed])
            struct.pack_into(f"={len(packed.strides)}q", patched, packed.slot.strides_offset, *packed.strides)
        arrays = host_arrays.relocate(list(unpacked), list(unpacked.values()), self._copy_of)
        for each in arrays:
            struct.pack_into("=Q", patched, each.slot.offset, each.copy_address)
        written = (each for each in arrays if each.slot.is_written and each.slot.size)
        self._written = list({each._replace(slot=each.slot._replace(offset=0, strides_offset=0)) for each in written})
        return bytes(patched)

    def download(self) -> None:
        """Copies back the arrays that the kernel writes. The gaps of a strided one may be in other threads' use."""
        finishing: list[Callable[[], None]] = []
        for slot, address, copy_address in self._written:
            target = address + slot.start
            if slot.strides and math.prod(slot.shape) * slot.itemsize < slot.size:
                room = np.empty(slot.size, np.uint8)
                target = room.ctypes.data
                finishing.append(functools.partial(_copy_elements, slot, address, room))
            call("cuMemcpyDtoHAsync", target, copy_address + slot.start, slot.size, self._stream)
        for packed, copy_address in self._packed.items():
            if packed.slot.is_written:
                finishing.append(packed.unpack)
                call("cuMemcpyDtoHAsync", packed.address, copy_address, packed.size, self._stream)
        if self._written or finishing:
            call("cuStreamSynchronize", self._stream)
        for finish in finishing:
            finish()

    def _copy_of(self, address: int, size: int) -> int:
        lead = address % host_arrays.ALIGNMENT
        copy = self._borrow(memory.whole_words(lead + size)) + lead
        call("cuMemcpyHtoDAsync", copy, address, size, self._stream)
        return copy

    def _borrow(self, size: int) -> int:
        resources, stream = self._resources, self._stream
        block = resources.idle_blocks.take(size)
        if block is None:
            block = memory.Block(resources.allocate(size, lambda: memory.allocate(size)), size)

        def release(error: type[BaseException] | None, *_: object) -> None:
            try:
                if error:  # a copy may still be queued
                    call("cuStreamSynchronize", stream)
            finally:
                resources.idle_blocks.give_back(block)

        self._cleanup.push(release)
        return block.address


def _copy_elements(slot: ArraySlot, address: int, memory: NDArray[np.uint8]) -> None:
    """Fills a strided array from a copy of all the memory that it spans."""
    addresses = address, memory.ctypes.data - slot.start
    target, source = (elements_at(each, slot.shape, slot.strides, slot.itemsize) for each in addresses)
    np.copyto(target, source)
