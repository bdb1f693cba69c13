"""New arrays, and contiguous copies, in the library and on the device of an array that the caller has passed."""

import math
import sys
from typing import Any

import numpy as np

from warpforth.dtypes import DType
from warpforth.ops.plan import BadArgumentError
from warpforth.runtime import devices
from warpforth.runtime.arrays import HOST, ArrayRecord, device_array
from warpforth.runtime.arrays.device_array import DeviceArray
from warpforth.runtime.devices.cpu import host_memory
from warpforth.runtime.launch import recording
from warpforth.runtime.views import libraries
from warpforth.runtime.views.ndarrays import numpy_type


def empty(like: Any, record: ArrayRecord, shape: tuple[int, ...], dtype: DType | str) -> Any:
    """`record` describes `like`. A `dtype` that no kernel has, such as "complex64", goes by NumPy's name."""
    name = dtype.numpy_name if isinstance(dtype, DType) else dtype
    if isinstance(like, DeviceArray):
        return device_array.allocate(shape, dtype, None if record.device == HOST else devices.choose(record.device))
    if libraries.is_torch(like):
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], name), requires_grad=False)
    element = numpy_type(dtype)
    if record.device == HOST:
        try:
            return np.empty(shape, element)
        except (MemoryError, ValueError):
            raise host_memory.no_room(math.prod(shape) * element.itemsize) from None
    if libraries.is_cupy(like):
        with like.device:
            return sys.modules["cupy"].empty(shape, element)
    if hasattr(like, "__array_namespace__"):
        namespace = like.__array_namespace__()
        return namespace.empty(shape, dtype=getattr(namespace, name), device=like.device)
    return device_array.allocate(shape, dtype, devices.choose(record.device))


def contiguous_copy(name: str, value: Any, alignment: int) -> Any:
    """A new copy of an input that is not contiguous, or does not have the `alignment` that its kernel needs."""
    rule = f"must be contiguous in row-major order, and start at a multiple of {alignment} bytes"
    if recording.is_recording():
        raise BadArgumentError(name, f"{rule}, inside `record`: a replay would not copy it again")
    if isinstance(value, DeviceArray):
        return device_array.to_device(value, value.device)
    if libraries.is_torch(value):
        return value.detach().clone(memory_format=sys.modules["torch"].contiguous_format)
    if isinstance(value, np.ndarray) or libraries.is_cupy(value):
        return value.copy(order="C")
    raise BadArgumentError(name, rule)
