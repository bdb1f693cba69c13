"""Packs the elements of a launch's sparse host arrays, so that copying them to a device moves no gaps."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from warpforth.runtime.devices.base import ArraySlot
from warpforth.runtime.devices.host_arrays import ALIGNMENT
from warpforth.runtime.views import layouts
from warpforth.runtime.views.ndarrays import elements_at
from warpforth.runtime.views.overlap import StridedView
from warpforth.runtime.views.view import HOST, ArrayView

_MOST_GAP_BYTES = 4096  # that are copied even if they outnumber the elements', since packing would take longer


class PackedArray:
    """A copy of a strided array's elements. Any code takes it: its rows are aligned, with a last stride of 1 or 0."""

    def __init__(self, slot: ArraySlot, address: int) -> None:
        self.slot = slot
        shape, strides, self.size = _packed_layout(slot)
        self._memory = np.empty(self.size + ALIGNMENT, np.uint8)
        self.address: int = self._memory.ctypes.data + -self._memory.ctypes.data % ALIGNMENT
        pairs = zip(strides, slot.strides, strict=True)
        self.strides = [stride // slot.itemsize if original else 0 for stride, original in pairs]  # in elements
        self._original = elements_at(address, shape, slot.strides, slot.itemsize)
        self._packed = elements_at(self.address, shape, strides, slot.itemsize)
        np.copyto(self._packed, self._original)

    def unpack(self) -> None:
        np.copyto(self._original, self._packed)


def pack_sparse(slots: Sequence[ArraySlot], views: Sequence[ArrayView]) -> Iterator[PackedArray]:
    """Packs each host array that is mostly gaps, unless the kernel could see that it no longer overlaps another."""
    on_host = {slot: view.address for slot, view in zip(slots, views, strict=True) if view.device == HOST}
    for slot, address in on_host.items():
        if not slot.strides or slot.size <= 2 * _packed_layout(slot)[2] + _MOST_GAP_BYTES:
            continue
        others = (other for other in on_host if other != slot and (slot.is_written or other.is_written))
        if not any(_bytes_of(slot, address).overlaps(_bytes_of(other, on_host[other])) for other in others):
            yield PackedArray(slot, address)


def _packed_layout(slot: ArraySlot) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """The shape, with 1 for each axis that only repeats, and the strides and the size in bytes."""
    shape = tuple(extent if stride else min(extent, 1) for extent, stride in zip(slot.shape, slot.strides, strict=True))
    row = shape[-1] * slot.itemsize
    row += -row % math.lcm(ALIGNMENT, slot.itemsize)  # a stride is whole elements
    return shape, (*layouts.row_major(shape[:-1], row), slot.itemsize), math.prod(shape[:-1]) * row


def _bytes_of(slot: ArraySlot, address: int) -> StridedView:
    return StridedView(address, (*slot.shape, slot.itemsize or slot.size), (*slot.strides, 1), np.dtype(np.uint8))
