"""Lays a checked call's arguments out as the bytes that a device takes: the params, and then the hidden ones."""

import struct
from typing import NamedTuple

from warpforth import dtypes
from warpforth.ir.types import Array
from warpforth.runtime.devices.base import ARGUMENT_BYTES, ArraySlot, LaunchLayout, WindowedArray
from warpforth.runtime.devices.scratch import ScratchLayout
from warpforth.runtime.interface import HiddenKind
from warpforth.runtime.launch.checked_call import CheckedCall
from warpforth.runtime.launch.strided_arrays import StridedLayout
from warpforth.target import Target

_FORMATS = {
    dtypes.BOOL: "?7x",
    dtypes.I32: "i4x",
    dtypes.U32: "I4x",
    dtypes.I64: "q",
    dtypes.U64: "Q",
    dtypes.F32: "f4x",
    dtypes.F64: "d",
}
_ADDRESS = "Q"


class Packing(NamedTuple):
    layout: LaunchLayout
    format: struct.Struct
    numbers: list[int | float]  # one for each argument, with 0 for each address


def packing_of(call: CheckedCall, target: Target) -> Packing:
    interface = call.specialization.interface
    formats: list[str] = []
    numbers: list[int | float] = []
    arrays, hidden = [], interface.hidden_arguments(target)
    for param in interface.signature.params:
        if isinstance(param, Array):
            size = call.lengths[param.name] * param.dtype.size
            slot = ArraySlot(len(formats) * ARGUMENT_BYTES, size, interface.uses[param.name].is_written)
            if layout := call.layouts.get(param.name):
                among_hidden = [each.param for each in hidden].index(param.strides[0].name)
                position = len(interface.signature.params) + among_hidden
                slot = _with_strides(slot, layout, param.dtype.size, position * ARGUMENT_BYTES)
            arrays.append(slot)
        formats.append(_ADDRESS if isinstance(param, Array) else _FORMATS[param.dtype])
        numbers.append(call.scalars.get(param.name, 0))
    own = interface.signature.scratch
    scratch = ScratchLayout.of(own, call.lengths, len(formats) * ARGUMENT_BYTES) if own else None
    hidden_values = {
        HiddenKind.SCRATCH: {array.name: 0 for array in own},
        HiddenKind.LAYOUT: call.scalars,
        HiddenKind.LENGTH: call.lengths,
    }
    for argument in hidden:
        formats.append(_FORMATS[argument.dtype])
        numbers.append(hidden_values[argument.kind][argument.param])
    format = struct.Struct("=" + "".join(formats))
    offsets = tuple(range(0, format.size, ARGUMENT_BYTES))
    names = [*(param.name for param in interface.signature.params), *(each.param for each in hidden)]
    windowed = {}
    for array in interface.windowed:
        strides = [offsets[names.index(each.name)] for each in array.strides if array.is_strided]
        windowed[array.name] = WindowedArray(offsets[names.index(array.name)], *call.windowed[array.name], strides)
    launch = LaunchLayout(call.grid, call.block, offsets, format.size, tuple(arrays), scratch, windowed)
    return Packing(launch, format, numbers)


def _with_strides(slot: ArraySlot, layout: StridedLayout, itemsize: int, offset: int) -> ArraySlot:
    strides, start = tuple(stride * itemsize for stride in layout.strides), layout.reach.start * itemsize
    return slot._replace(start=start, shape=layout.shape, strides=strides, itemsize=itemsize, strides_offset=offset)
