"""Lays a checked call's arguments out as the bytes that a device takes: the params, and then the hidden ones."""

import struct
from typing import NamedTuple

from warpforth import dtypes
from warpforth.ir.types import Array
from warpforth.runtime.devices.base import ARGUMENT_BYTES, ArraySlot, LaunchLayout
from warpforth.runtime.devices.scratch import ScratchLayout
from warpforth.runtime.interface import HiddenKind
from warpforth.runtime.launch.checked_call import CheckedCall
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
    arrays = []
    for param in interface.signature.params:
        if isinstance(param, Array):
            size = call.lengths[param.name] * param.dtype.size
            slot = ArraySlot(len(formats) * ARGUMENT_BYTES, size, interface.uses[param.name].is_written)
            if layout := call.layouts.get(param.name):
                strides = tuple(stride * param.dtype.size for stride in layout.strides)
                slot = slot._replace(start=layout.reach.start * param.dtype.size, shape=layout.shape, strides=strides)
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
    for hidden in interface.hidden_arguments(target):
        formats.append(_FORMATS[hidden.dtype])
        numbers.append(hidden_values[hidden.kind][hidden.param])
    format = struct.Struct("=" + "".join(formats))
    offsets = tuple(range(0, format.size, ARGUMENT_BYTES))
    return Packing(LaunchLayout(call.grid, call.block, offsets, format.size, tuple(arrays), scratch), format, numbers)
