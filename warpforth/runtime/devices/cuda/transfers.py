"""Copies of a launch's host arrays on the GPU."""

import math
import struct
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from warpforth.runtime.devices import host_arrays
from warpforth.runtime.devices.base import ArraySlot
from warpforth.runtime.devices.cuda import memory
from warpforth.runtime.devices.cuda.driver import call
from warpforth.runtime.devices.cuda.resources import Resources
from warpforth.runtime.views import layouts, ndarrays
from warpforth.runtime.views.view import ArrayView


class Transfers:
    """Moves one launch's host arrays to the GPU and back, on its stream. `cleanup` releases the copies."""

    def __init__(self, resources: Resources, stream: int, cleanup: ExitStack) -> None:
        self._resources = resources
        self._stream = stream
        self._cleanup = cleanup
        self._written: list[host_arrays.Relocated] = []

    def upload(self, arguments: bytes, slots: Sequence[ArraySlot], views: Sequence[ArrayView]) -> bytes:
        """Gives the packed arguments with the copies' addresses."""
        arrays, patched = host_arrays.relocate(slots, views, self._copy_of), bytearray(arguments)
        for each in arrays:
            struct.pack_into("=Q", patched, each.slot.offset, each.copy_address)
        written = (each for each in arrays if each.slot.is_written and each.slot.size)
        self._written = list({each._replace(slot=each.slot._replace(offset=0)) for each in written})
        return bytes(patched)

    def download(self) -> None:
        """Copies back the arrays that the kernel writes. The gaps of a strided one may be in other threads' use."""
        staged = []
        for slot, address, copy_address in self._written:
            target, itemsize = address + slot.start, slot.size - len(layouts.reach(slot.shape, slot.strides, 0))
            if math.prod(slot.shape) * itemsize < slot.size:
                room = np.empty(slot.size, np.uint8)
                target = room.ctypes.data
                pair = (
                    ndarrays.elements_at(at, slot.shape, slot.strides, itemsize)
                    for at in (address, target - slot.start)
                )
                staged.append((*pair, room))
            call("cuMemcpyDtoHAsync", target, copy_address + slot.start, slot.size, self._stream)
        if self._written:
            call("cuStreamSynchronize", self._stream)
        for elements, copy, _ in staged:
            np.copyto(elements, copy)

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
