"""Copies of a call's arrays, which keep their strides, their alignment and the ways in which they overlap."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpforth import dtypes
from warpforth.harness.elements import Data
from warpforth.ir.types import Array
from warpforth.runtime import devices
from warpforth.runtime.arrays import copying
from warpforth.runtime.devices import host_arrays
from warpforth.runtime.devices.base import Device
from warpforth.runtime.views import ndarrays, tensors
from warpforth.runtime.views.view import HOST, ArrayView
from warpforth.target import Feature


class Place(NamedTuple):
    """Where an array lies in a snapshot. The view's address is an offset in the block."""

    block: int
    view: ArrayView


class Snapshot(NamedTuple):
    """The bytes of some arrays, in the host's memory. Arrays that overlap lie in one block. It can be pickled."""

    blocks: Sequence[Data]
    places: Mapping[str, Place]  # by the params' names

    @classmethod
    def take(cls, views: Mapping[str, ArrayView], stream: int | None) -> "Snapshot":
        """Reads the arrays, once the work on their streams and on the launch's has ended."""
        blocks, places = list[Data](), dict[str, Place]()
        for label in dict.fromkeys(view.device for view in views.values()):
            here = {name: view for name, view in views.items() if view.device == label}
            for each in {stream, *(view.stream for view in here.values())} if label != HOST else ():
                devices.choose(label).wait(each)
            extents = {name: ndarrays.extent_of(view) if view.length else range(0) for name, view in here.items()}
            for group in host_arrays.overlapping_groups(extents):
                start, end = min(each.start for each in group.values()), max(each.stop for each in group.values())
                lead = start % host_arrays.ALIGNMENT
                block = _new_block(lead + end - start)
                source = _as_bytes(here[max(group, key=lambda name: len(group[name]))], start, end - start)
                copying.copy(ndarrays.view_of(block[lead:]), source)
                for name in group:
                    offset = lead + here[name].address - start if group[name] else 0
                    places[name] = Place(len(blocks), _detached(here[name], offset))
                blocks.append(block)
        return cls(blocks, places)

    def array(self, name: str) -> Data:
        block, view = self.places[name]
        strides = view.strides if view.length else None
        return np.ndarray(view.shape, ndarrays.numpy_type(view.dtype), self.blocks[block], view.address, strides)

    def as_declared(self, param: Array) -> Data:
        """The array as its kernel sees it: complex numbers as pairs of floats, and fields by the header's names."""
        array, dtype = self.array(param.name), ndarrays.numpy_type(param.dtype)
        if array.itemsize != dtype.itemsize:
            return array[..., None].view(dtype)
        return array.view(dtype) if param.dtype.is_record else array

    def numbers(self, name: str) -> list[Data]:
        """Views of plain numbers that make up an array: itself, its real and imaginary parts, or its fields."""
        return list(_numbers_in(self.array(name)))

    def blocks_of(self, names: Collection[str]) -> set[int]:
        return {place.block for name, place in self.places.items() if name in names}

    def copy(self, names: Collection[str]) -> "Snapshot":
        """A snapshot in which the arrays of these names can be changed. It shares the other blocks."""
        blocks = list(self.blocks)
        for number in self.blocks_of(names):
            blocks[number] = _new_block(len(blocks[number]))
            blocks[number][:] = self.blocks[number]
        return Snapshot(blocks, self.places)


class DeviceCopy:
    """A snapshot's arrays on a device, for kernels to run on."""

    def __init__(self, snapshot: Snapshot, device: Device) -> None:
        self._snapshot = snapshot
        self._device = device
        self._blocks: dict[int, ArrayView] = {}
        self._originals: dict[int, ArrayView] = {}

    def views(self, written: Collection[str]) -> dict[str, ArrayView]:
        """The arrays with their first contents, for a kernel that writes only those that are named."""
        places, changing = self._snapshot.places, self._snapshot.blocks_of(written)
        # Where accesses are checked, a kernel can read the snapshot itself. Elsewhere, a wrong one may write anything.
        may_share = self._device.label == HOST and Feature.BOUNDS_CHECKS in self._device.target.features
        memory = [ndarrays.view_of(block) for block in self._snapshot.blocks]
        for number, original in enumerate(memory):
            if number in changing or not may_share:
                if number not in self._blocks:
                    self._blocks[number] = self._device.allocate(original.shape, dtypes.U8)
                copying.copy(self._blocks[number], original)
                memory[number] = self._blocks[number]
        return {name: _within(memory[number], view) for name, (number, view) in places.items()}

    def restore(self, names: Collection[str]) -> None:
        """Gives some arrays their first contents, by a copy within the device."""
        for number in self._snapshot.blocks_of(names):
            if number not in self._originals:
                self._originals[number] = original = ndarrays.view_of(self._snapshot.blocks[number])
                if self._device.label != HOST:
                    self._originals[number] = self._device.allocate(original.shape, dtypes.U8)
                    copying.copy(self._originals[number], original)
            copying.copy(self._blocks[number], self._originals[number])

    def read(self, names: Collection[str]) -> Snapshot:
        """The snapshot with the present contents of some written arrays."""
        blocks = list(self._snapshot.blocks)
        for number in self._snapshot.blocks_of(names):
            blocks[number] = _new_block(len(blocks[number]))
            copying.copy(ndarrays.view_of(blocks[number]), self._blocks[number])
        return Snapshot(blocks, self._snapshot.places)


class ReferenceArrays:
    """A snapshot's arrays for a reference to work on: tensors where the caller's are, and otherwise NumPy's."""

    def __init__(self, snapshot: Snapshot, originals: Mapping[str, Any]) -> None:
        self._snapshot = snapshot.copy(snapshot.places)
        self._tensor_blocks: dict[int, Any] = {}
        self.arrays = {name: self._like(name, original) for name, original in originals.items()}

    def _like(self, name: str, original: Any) -> Any:
        if not tensors.is_tensor(original):
            array = self._snapshot.array(name)
            return array.view(_DeviceArrayCopy) if hasattr(original, "copy_from") else array
        number, view = self._snapshot.places[name]
        if not view.length:
            return original.new_empty(view.shape)
        if number not in self._tensor_blocks:
            block = sys.modules["torch"].from_numpy(self._snapshot.blocks[number])
            self._tensor_blocks[number] = block.to(original.device)
        extent = ndarrays.extent_of(view)
        elements = self._tensor_blocks[number][extent.start : extent.stop].view(original.dtype)
        return elements.as_strided(view.shape, original.stride())

    def results(self) -> Snapshot:
        for number, tensor in self._tensor_blocks.items():
            if not tensor.is_cpu:
                self._snapshot.blocks[number][:] = tensor.cpu().numpy()
        return self._snapshot


class _DeviceArrayCopy(np.ndarray[Any, Any]):
    """A NumPy array with the methods of a `DeviceArray`, so that a reference may be written for either."""

    def numpy(self) -> Data:
        return np.array(self)

    def copy_from(self, array: Any) -> None:
        np.copyto(self, np.asarray(array))


def _numbers_in(array: Data) -> Iterator[Data]:
    if not array.dtype.names:
        yield from (array.real, array.imag) if array.dtype.kind == "c" else (array,)
    for name in array.dtype.names or ():
        yield from _numbers_in(array[name])


def _new_block(size: int) -> Data:
    """Zeroed bytes, aligned for any access."""
    try:
        room = np.zeros(size + host_arrays.ALIGNMENT, np.uint8)
    except MemoryError:
        raise ndarrays.no_room(size) from None
    return room[-room.ctypes.data % host_arrays.ALIGNMENT :][:size]


def _as_bytes(view: ArrayView, address: int, size: int) -> ArrayView:
    return view.replace(address=address, shape=(size,), strides=None, dtype=dtypes.U8)


def _detached(view: ArrayView, offset: int) -> ArrayView:
    """An array's layout, with nothing that ties it to its memory or its library."""
    nowhere = ArrayView(0, (), None, dtypes.U8, device=HOST, owner=None)
    return _within(nowhere, view.replace(address=offset))


def _within(memory: ArrayView, view: ArrayView) -> ArrayView:
    """An array whose address is an offset, laid on a block of memory."""
    fields = "device", "owner", "stream", "ignores_stream", "lifetime", "allocator", "announce_write", "placements"
    return view.replace(address=memory.address + view.address, **{name: getattr(memory, name) for name in fields})
