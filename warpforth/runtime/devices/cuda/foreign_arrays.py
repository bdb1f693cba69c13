"""Views of other libraries' arrays on a GPU: CuPy's, any with DLPack, and any with the CUDA array interface."""

import operator
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from warpforth.runtime.devices.cuda import captures, driver
from warpforth.runtime.devices.cuda.device import open_device
from warpforth.runtime.devices.cuda.pointers import memory_at
from warpforth.runtime.views import dlpack, streams
from warpforth.runtime.views.ndarrays import element_of
from warpforth.runtime.views.view import (
    HOST,
    MASKED,
    READ_ONLY,
    ArrayView,
    Lifetime,
    UnusableArrayError,
    strides_unless_contiguous,
)

_NEWEST_INTERFACE = 3
_ANY_GPU = "cuda"
_IMMUTABLE = "JAX's arrays are immutable (write to a `warpforth.empty` array, and take that with `from_dlpack`)"
_OF_ANOTHER_CONTEXT = (
    "the array's memory belongs to another CUDA context, which a kernel cannot reach: "
    "have its library use the GPU's primary context"
)


def view_of(value: Any, stream: int | None, is_recorded: bool) -> ArrayView | None:
    is_structured = getattr(getattr(value, "dtype", None), "names", None)  # which DLPack cannot describe
    if streams.is_cupy_array(value):
        with value.device:  # each device has a current stream of its own
            current = sys.modules["cupy"].cuda.get_current_stream()
            if is_structured:
                view = _read_interface(value.__cuda_array_interface__, value, is_recorded)
                stream = streams.handle_of(current)
                return view.replace(owner=(value, current), stream=stream, lifetime=Lifetime.STREAM_ORDERED)
            return _with_gpu(dlpack.borrow_on_stream(value, current, Lifetime.STREAM_ORDERED))
    if hasattr(value, "__dlpack__") and not is_structured:  # preferred, since the interface cannot name bf16
        is_ours = value.__dlpack_device__()[0] in (dlpack.CUDA, dlpack.CUDA_MANAGED)
        return _borrow(value, stream) if is_ours else None
    interface = getattr(value, "__cuda_array_interface__", None)
    return None if interface is None else _read_interface(interface, value, is_recorded)


def _borrow(value: Any, stream: int | None) -> ArrayView:
    own = streams.declared_by(value)
    stream = stream or own or streams.LEGACY_DEFAULT
    has_driver = not driver.why_unavailable()
    # The producer would have a captured stream wait for work outside the capture, which ruins it.
    is_captured = False
    if has_driver and stream != streams.LEGACY_DEFAULT:
        with open_device(dlpack.gpu_number(value)).context.current():
            is_captured = captures.is_capturing(stream)
    view = _with_gpu(dlpack.borrow(value, dlpack.UNORDERED if is_captured else stream))
    memory = memory_at(view.address) if has_driver else None
    if memory and not memory.is_reachable:
        raise UnusableArrayError(_OF_ANOTHER_CONTEXT)
    # XLA's streams, for one, do not wait even for the legacy default stream.
    view = view.replace(stream=own or stream, ignores_stream=own is None)
    # JAX's DLPack does not say so. It may share the memory among arrays, and it keeps a copy on the host.
    is_immutable = isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))
    return view.replace(why_unwritable=_IMMUTABLE) if is_immutable else view


def _with_gpu(view: ArrayView) -> ArrayView:
    """Asks the driver which GPU holds managed memory, since DLPack does not say."""
    memory = memory_at(view.address) if view.device == _ANY_GPU and view.length else None
    return view.replace(device=f"cuda:{memory.gpu}") if memory else view


def _read_interface(interface: Mapping[str, Any], owner: object, is_recorded: bool) -> ArrayView:
    if interface.get("version", 0) > _NEWEST_INTERFACE:
        raise UnusableArrayError(f"its CUDA array interface is newer than version {_NEWEST_INTERFACE}")
    if interface.get("mask") is not None:
        raise UnusableArrayError(MASKED)
    pointer, is_read_only = interface["data"]
    address, shape = operator.index(pointer or 0), tuple(map(operator.index, interface["shape"]))
    dtype, strides = _type_in(interface, owner), interface.get("strides")
    device, stream = _ANY_GPU, streams.in_interface(interface)
    if 0 not in shape:
        address, device, stream = _locate(address, stream, is_recorded)
    return ArrayView(
        address,
        shape,
        None if strides is None else strides_unless_contiguous(shape, strides, dtype.itemsize),
        element_of(dtype),
        device=device,
        owner=owner,
        why_unwritable=READ_ONLY if is_read_only else None,
        stream=stream,
    )


def _type_in(interface: Mapping[str, Any], owner: object) -> np.dtype[Any]:
    """A structured type's fields are in the array's `dtype`, or else in `descr`. Numba's interface has none."""
    plain: np.dtype[Any] = np.dtype(interface["typestr"])
    if plain.kind != "V":
        return plain
    dtype = getattr(owner, "dtype", None)
    if not isinstance(dtype, np.dtype):
        dtype = np.lib.format.descr_to_dtype(interface["descr"]) if interface.get("descr") else plain
    if dtype.itemsize != plain.itemsize:
        raise UnusableArrayError(
            f"its CUDA array interface has elements of {plain.itemsize} bytes, and fields that take {dtype.itemsize}"
        )
    return dtype


def _locate(address: int, stream: int | None, is_recorded: bool) -> tuple[int, str, int | None]:
    """Gives the address, the device and the stream. Pinned memory is the host's, once its stream is done with it."""
    if (memory := memory_at(address)) is None:
        raise UnusableArrayError(f"the array's address, {address:#x}, is not memory that CUDA knows")
    if not memory.is_reachable:
        raise UnusableArrayError(_OF_ANOTHER_CONTEXT)
    if memory.host_address is None:
        return address, f"cuda:{memory.gpu}", stream
    if stream:
        if is_recorded:
            raise UnusableArrayError("the array is pinned memory with a stream, which a replay would not wait for")
        open_device(memory.gpu).wait(stream)
    return memory.host_address, HOST, None
