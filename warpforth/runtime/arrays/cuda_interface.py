"""Reads the CUDA array interface, up to version 3."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from warpforth.runtime.arrays.ndarray import element_of
from warpforth.runtime.arrays.record import ANY_GPU, READ_ONLY, ArrayRecord, UnusableArrayError, is_row_major
from warpforth.runtime.cuda.pointers import gpu_holding

_NEWEST = 3


def describe(interface: Mapping[str, Any], owner: object) -> ArrayRecord:
    if interface.get("version", 0) > _NEWEST:
        raise UnusableArrayError(f"its CUDA array interface is newer than version {_NEWEST}")
    if interface.get("mask") is not None:
        raise UnusableArrayError("the array has a mask, which a kernel cannot honour: fill it first")
    pointer, is_read_only = interface["data"]
    address, shape = operator.index(pointer or 0), tuple(map(operator.index, interface["shape"]))
    dtype, strides = np.dtype(interface["typestr"]), interface.get("strides")
    is_contiguous = strides is None or is_row_major(shape, strides, dtype.itemsize)
    device = ANY_GPU if 0 in shape else gpu_holding(address)
    if device is None:
        raise UnusableArrayError(f"the array's address, {address:#x}, is not memory that CUDA knows")
    why_unwritable = READ_ONLY if is_read_only else None
    return ArrayRecord(
        address, shape, element_of(dtype), is_contiguous, why_unwritable, device, owner, stream_of(interface)
    )


def stream_of(interface: Mapping[str, Any]) -> int | None:
    stream = interface.get("stream")
    if stream is not None and not (isinstance(stream, int) and 0 < stream < 2**64):
        raise UnusableArrayError(f"its CUDA array interface gives the stream {stream!r}, which is not allowed")
    return stream
