"""The memory that a call of an op needs: its results and its scratch.

Each takes a `model`, the caller's array whose library and device the new memory follows.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.plan import ArrayRef, size_of
from warpforth.runtime import devices
from warpforth.runtime.arrays.device_array import DeviceArray
from warpforth.runtime.describing import describe
from warpforth.runtime.devices.base import Device
from warpforth.runtime.views import ndarrays, tensors
from warpforth.runtime.views.streams import is_cupy_array
from warpforth.runtime.views.view import HOST, ArrayView

_SCRATCH_ALIGNMENT = 256  # as the driver aligns an allocation, so that a warp's accesses straddle no more lines


class ScratchLayout(NamedTuple):
    """Where a plan's scratch arrays lie in their one allocation, in bytes."""

    offsets: tuple[int, ...]
    size: int


def empty(
    model: Any, view: ArrayView, shape: tuple[int, ...], dtype: DType | str, device: Device, views: Sequence[ArrayView]
) -> tuple[Any, ArrayView]:
    """A new array for the caller, and its view. `view` is the model's, and the op runs on `device` with `views`."""
    name = dtype.numpy_name if isinstance(dtype, DType) else dtype
    if isinstance(model, DeviceArray):
        holder = device if view.device == device.label else devices.choose(view.device)
        return _device_array(shape, dtype, holder, views)
    if tensors.is_tensor(model):
        array = model.new_empty(shape, dtype=getattr(sys.modules["torch"], name), requires_grad=False)
    elif view.device == HOST:
        try:
            array = np.empty(shape, ndarrays.numpy_type(dtype))
        except (MemoryError, ValueError):
            raise ndarrays.no_room(math.prod(shape) * size_of(dtype)) from None
    elif is_cupy_array(model):
        with model.device:
            array = sys.modules["cupy"].empty(shape, ndarrays.numpy_type(dtype))
    elif hasattr(model, "__array_namespace__"):
        namespace = model.__array_namespace__()
        array = namespace.empty(shape, dtype=getattr(namespace, name), device=model.device)
        return array, describe(array).replace(why_unwritable=None)  # nothing has read it, even if it is immutable
    else:
        return _device_array(shape, dtype, device, views)
    return array, describe(array)


def _device_array(
    shape: tuple[int, ...], dtype: DType | str, device: Device, views: Sequence[ArrayView]
) -> tuple[DeviceArray, ArrayView]:
    view = device.allocate(shape, dtype, beside=views)
    return DeviceArray(view, device), view


def lay_out(arrays: Sequence[ArrayRef]) -> ScratchLayout:
    offsets, size = [], 0
    for array in arrays:
        offsets.append(size := size + -size % _SCRATCH_ALIGNMENT)
        size += array.length * size_of(array.dtype)
    return ScratchLayout(tuple(offsets), size)


def scratch(
    model: Any, view: ArrayView, layout: ScratchLayout, device: Device, views: Sequence[ArrayView]
) -> list[ArrayView]:
    """A view at the address of each scratch array, all in one new allocation on the device that runs the op."""
    if view.device != HOST and (tensors.is_tensor(model) or is_cupy_array(model)):  # their pools follow their streams
        _, memory = empty(model, view, (layout.size,), dtypes.U8, device, views)
    else:
        memory = device.allocate((layout.size,), dtypes.U8, beside=views)
    parts = [memory]
    for offset in layout.offsets[1:]:
        parts.append(memory.replace(address=memory.address + offset, shape=(layout.size - offset,)))
    return parts
