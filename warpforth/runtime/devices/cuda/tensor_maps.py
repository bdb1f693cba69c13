"""Encodes the tensor maps that a kernel takes as hidden arguments, and keeps those of its latest arrays."""

import ctypes
import functools
import struct
from collections.abc import Callable, Sequence
from ctypes import c_uint32, c_uint64, c_void_p

from warpforth.backends.nvptx.hidden_params import MAP_ALIGNMENT, MAP_BYTES, TensorMap
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.runtime.devices.base import ARGUMENT_BYTES, LaunchLayout
from warpforth.runtime.devices.cuda import driver

_MOST_KEPT = 64
# The driver's numbers. A copy only moves bits, so an element's type is the unsigned integer of its size.
_TYPES = {1: 0, 2: 1, 4: 2, 8: 4}
_SWIZZLES = {32: 1, 64: 2, 128: 3}
_NOT_INTERLEAVED, _PROMOTE_128_BYTES, _FILL_WITH_ZEROS = 0, 2, 0


class TensorMaps:
    """Makes the maps for the launches of one layout, whose arrays differ only in where they are."""

    def __init__(self, maps: Sequence[TensorMap], layout: LaunchLayout) -> None:
        self._maps = [(each, layout.windowed[each.array.name]) for each in maps]
        # The strides are read too, since a host array may have been packed on its way to the GPU.
        slots = {offset for _, array in self._maps for offset in (array.offset, *array.stride_offsets)}
        self._offsets = sorted(slots)
        fields = ("q" if offset in slots else f"{ARGUMENT_BYTES}x" for offset in layout.offsets)
        self._read = struct.Struct("=" + "".join(fields)).unpack
        self._kept: BoundedTable[bytes] = BoundedTable(_MOST_KEPT)

    def for_launch(self, arguments: bytes) -> bytes:
        """The maps, one after another. The context must be current."""
        if (encoded := self._kept.get(key := self._read(arguments))) is None:
            numbers = dict(zip(self._offsets, key, strict=True))
            encoded = b"".join(
                _encode(
                    each,
                    numbers[array.offset],
                    array.shape,
                    [numbers[at] for at in array.stride_offsets] or array.strides,
                )
                for each, array in self._maps
            )
            self._kept.add(key, encoded)
        return encoded


def _encode(tensor_map: TensorMap, address: int, shape: tuple[int, ...], strides: Sequence[int]) -> bytes:
    """`strides` count elements."""
    room = ctypes.create_string_buffer(MAP_BYTES + MAP_ALIGNMENT)
    start = ctypes.addressof(room) + -ctypes.addressof(room) % MAP_ALIGNMENT
    size, box = tensor_map.array.dtype.size, tensor_map.box
    lists = _lists(size, box.rows, box.columns, shape, tuple(strides))
    options = _NOT_INTERLEAVED, _SWIZZLES[box.swizzle], _PROMOTE_128_BYTES, _FILL_WITH_ZEROS
    if result := _encoder()(start, _TYPES[size], len(shape), address, *lists, *options):
        raise driver.failure("cuTensorMapEncodeTiled", result)
    return ctypes.string_at(start, MAP_BYTES)


@functools.lru_cache(256)
def _lists(size: int, rows: int, columns: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[object, ...]:
    """The extents, the strides in bytes, the box's sides and its steps, each with the innermost axis first."""
    rank, row_bytes = len(shape), shape[-1] * size
    # A broadcast axis has one element, at which the kernel stays, and any stride that the driver accepts.
    axes = [
        (extent, stride * size) if stride else (1, row_bytes + -row_bytes % 16)
        for extent, stride in zip(shape[-2::-1], strides[-2::-1], strict=True)
    ]
    return (
        (c_uint64 * rank)(shape[-1], *(extent for extent, _ in axes)),
        (c_uint64 * rank)(*(stride for _, stride in axes)),
        (c_uint32 * rank)(columns, rows, *[1] * (rank - 2)),
        (c_uint32 * rank)(*[1] * rank),
    )


@functools.cache
def _encoder() -> Callable[..., int]:
    return driver.address_of("cuTensorMapEncodeTiled", c_void_p, c_uint32, c_uint32, *[c_void_p] * 5, *[c_uint32] * 4)
