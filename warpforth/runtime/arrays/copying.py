"""Makes contiguous arrays on any device, and copies between them. As everywhere, a `gpu` of None is the CPU."""

import ctypes
import math
from typing import NamedTuple

import numpy as np

from warpforth.dtypes import DType
from warpforth.runtime import devices
from warpforth.runtime.arrays import HOST, ArrayRecord
from warpforth.runtime.devices.cpu import host_memory
from warpforth.runtime.devices.cuda import resident
from warpforth.runtime.devices.cuda.device import Device
from warpforth.runtime.devices.cuda.streams import LEGACY_DEFAULT
from warpforth.runtime.views.ndarrays import numpy_type


class Copy(NamedTuple):
    """One that a recording can repeat. Its fields are as for `fill`."""

    target: ArrayRecord
    gpu: Device | None
    source: ArrayRecord

    def run(self) -> None:
        if self.target.announce_write:
            self.target.announce_write()
        fill(*self)


def allocate(shape: tuple[int, ...], dtype: DType | str, gpu: Device | None, *, is_sparse: bool = False) -> ArrayRecord:
    size = math.prod(shape) * numpy_type(dtype).itemsize
    if gpu is None:
        owner, address = host_memory.allocate(size, is_sparse=is_sparse)
        return ArrayRecord(address, shape, dtype, True, None, HOST, owner)
    memory = resident.Allocation(gpu, size)
    return ArrayRecord(
        memory.address, shape, dtype, True, None, gpu.label, memory, LEGACY_DEFAULT, is_freed_in_stream_order=True
    )


def _copy_of(source: ArrayRecord, gpu: Device | None) -> ArrayRecord:
    result = allocate(source.shape, source.dtype, gpu)
    fill(result, gpu, source)
    return result


def fill(target: ArrayRecord, gpu: Device | None, source: ArrayRecord) -> None:
    """`target` is contiguous, and on `gpu`. `source` has its shape and type, and is contiguous or NumPy's."""
    dtype = numpy_type(target.dtype)
    if not (size := target.length * dtype.itemsize):
        return
    if not source.is_contiguous:
        assert isinstance(source.owner, np.ndarray)
        if gpu is None:
            np.copyto(host_memory.bytes_at(target.address, size).view(dtype).reshape(target.shape), source.owner)
            return
        source = _copy_of(source, None)
    home = None if source.device == HOST else devices.choose(source.device)
    resident.require_not_reset(source.owner, home)
    if home and gpu and (home is not gpu or abs(source.address - target.address) < size):
        source, home = _copy_of(source, None), None  # the driver's copies must not overlap
    if home:
        resident.order(home, earlier=source.stream or LEGACY_DEFAULT)
    if gpu:
        resident.order(gpu, earlier=target.stream or LEGACY_DEFAULT)
    if gpu and home:
        resident.copy(gpu, target.address, source.address, size)
        # Another library may change its memory, or reuse it, at once.
        if not all(isinstance(each.owner, resident.Allocation) for each in (source, target)):
            resident.wait(gpu)
    elif gpu:
        resident.upload(gpu, target.address, source.address, size)
    elif home:
        resident.download(home, target.address, source.address, size)
    else:
        ctypes.memmove(target.address, source.address, size)
