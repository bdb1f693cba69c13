"""Reads the CUDA array interface, up to version 3."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from warpforth.runtime.devices.cuda import resident
from warpforth.runtime.devices.cuda.device import open_device
from warpforth.runtime.devices.cuda.pointers import memory_at
from warpforth.runtime.devices.cuda.streams import LEGACY_DEFAULT
from warpforth.runtime.launch import recording
from warpforth.runtime.views.ndarrays import element_of
from warpforth.runtime.views.view import (
    ANY_GPU,
    HOST,
    MASKED,
    OF_ANOTHER_CONTEXT,
    READ_ONLY,
    ArrayRecord,
    UnusableArrayError,
    is_row_major,
)

_NEWEST = 3


def describe(interface: Mapping[str, Any], owner: object) -> ArrayRecord:
    if interface.get("version", 0) > _NEWEST:
        raise UnusableArrayError(f"its CUDA array interface is newer than version {_NEWEST}")
    if interface.get("mask") is not None:
        raise UnusableArrayError(MASKED)
    pointer, is_read_only = interface["data"]
    address, shape = operator.index(pointer or 0), tuple(map(operator.index, interface["shape"]))
    dtype, strides = np.dtype(interface["typestr"]), interface.get("strides")
    is_contiguous = strides is None or is_row_major(shape, strides, dtype.itemsize)
    device, stream = ANY_GPU, stream_of(interface)
    if 0 not in shape:
        address, device, stream = _locate(address, stream)
    why_unwritable = READ_ONLY if is_read_only else None
    return ArrayRecord(address, shape, element_of(dtype), is_contiguous, why_unwritable, device, owner, stream)


def _locate(address: int, stream: int | None) -> tuple[int, str, int | None]:
    """Gives the address, the device and the stream. Pinned memory is the host's, once its stream is done with it."""
    if (memory := memory_at(address)) is None:
        raise UnusableArrayError(f"the array's address, {address:#x}, is not memory that CUDA knows")
    if not memory.is_reachable:
        raise UnusableArrayError(OF_ANOTHER_CONTEXT)
    if memory.host_address is None:
        return address, f"cuda:{memory.gpu}", stream
    if stream:
        if recording.is_recording():
            raise UnusableArrayError("the array is pinned memory with a stream, which a replay would not wait for")
        resident.wait(open_device(memory.gpu), stream)
    return memory.host_address, HOST, None


def stream_of(interface: Mapping[str, Any]) -> int | None:
    """Numba may give 0, which is forbidden as ambiguous. The legacy stream is ordered with either of its meanings."""
    if (stream := interface.get("stream")) is None:
        return None
    if not (isinstance(stream, int) and 0 <= stream < 2**64):
        raise UnusableArrayError(f"its CUDA array interface gives the stream {stream!r}, which is not allowed")
    return stream or LEGACY_DEFAULT
