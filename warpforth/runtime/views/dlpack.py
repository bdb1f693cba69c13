"""Borrows an array through DLPack, in a capsule of version 1 or of the older, unversioned kind."""

import ctypes
import sys
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

from warpforth.dtypes import DType
from warpforth.runtime.python_api import c_function
from warpforth.runtime.views import streams
from warpforth.runtime.views.view import (
    HOST,
    ONLY_A_COPY,
    READ_ONLY,
    ArrayView,
    Lifetime,
    UnusableArrayError,
    element_type,
    strides_unless_contiguous,
)

# Given as the stream, it tells the producer to order nothing.
UNORDERED = -1

VERSION = (1, 1)
CPU, CUDA, _CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
_OTHER_DEVICES = {4: "OpenCL", 7: "Vulkan", 8: "Metal", 10: "ROCm", 11: "ROCm", 14: "oneAPI", 15: "WebGPU"}
# The types' codes: those that come in several widths, and those that name one type.
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_F8_NAMES = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_BYTE_TYPES = {6: "bool", **{code: f"float8_{name}" for code, name in enumerate(_F8_NAMES, 7)}}
_CODES = {name: code for code, name in (_KINDS | _BYTE_TYPES).items()}
IS_READ_ONLY, IS_COPIED = 1, 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),  # in elements
        ("byte_offset", c_uint64),
    )


_Deleter = ctypes.PYFUNCTYPE(None, c_void_p)


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager_ctx", c_void_p),
        ("deleter", _Deleter),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


class _Legacy(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("manager_ctx", c_void_p), ("deleter", _Deleter))
    major, flags = VERSION[0], 0


# A capsule does not copy its name, so the new names must be constants.
_CAPSULES: dict[type[_Versioned | _Legacy], tuple[bytes, bytes]] = {
    _Versioned: (b"dltensor_versioned", b"used_dltensor_versioned"),
    _Legacy: (b"dltensor", b"used_dltensor"),
}


_is_named = c_function("PyCapsule_IsValid", c_int, ctypes.py_object, c_char_p)
_pointer_in = c_function("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
_rename = c_function("PyCapsule_SetName", c_int, ctypes.py_object, c_char_p)


class _Loan:
    """A borrowed tensor, which is given back when this dies. Whoever renames a capsule must call its deleter, once."""

    def __init__(self, managed: _Versioned | _Legacy, lender: object) -> None:
        self.managed = managed
        self._lender = lender

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if not is_finalizing() and self.managed.deleter:  # at exit, the producer's library may have gone
            self.managed.deleter(ctypes.addressof(self.managed))


def is_on_host(value: Any) -> bool:
    return value.__dlpack_device__()[0] in (CPU, _CUDA_HOST)


def gpu_number(value: Any) -> int:
    """The number of the CUDA device that an array is on, without exporting it. Any other kind is refused."""
    kind, number = value.__dlpack_device__()
    _device_label(kind, number)
    return int(number)


def borrow(value: Any, stream: int | None) -> ArrayView:
    """The producer makes `stream` wait for its own work on the array. It must be None for the host's memory."""
    try:
        capsule = value.__dlpack__(stream=stream, max_version=VERSION)
    except TypeError:  # a producer from before version 1
        capsule = value.__dlpack__(stream=stream)
    managed = contents(capsule)
    _rename(capsule, _CAPSULES[type(managed)][1])
    loan = _Loan(managed, value)
    if managed.major != VERSION[0]:
        raise UnusableArrayError(f"the array came as DLPack {managed.major}, and only version 1 can be read")
    tensor = managed.tensor
    shape, itemsize = tuple(tensor.shape[: tensor.ndim]), max(tensor.bits * tensor.lanes // 8, 1)
    if not tensor.data and 0 not in shape:
        raise UnusableArrayError("the array has no memory behind it")
    strides = None
    if tensor.strides:
        strides = strides_unless_contiguous(
            shape, [each * itemsize for each in tensor.strides[: tensor.ndim]], itemsize
        )
    return ArrayView(
        (tensor.data or 0) + tensor.byte_offset,
        shape,
        strides,
        _element(tensor),
        device=_device_label(tensor.device_type, tensor.device_id),
        owner=loan,
        why_unwritable=_why_unwritable(loan),
    )


def borrow_on_stream(value: object, current_stream: object, lifetime: Lifetime) -> ArrayView:
    """Borrows from a library that names its current stream, so that the launch can do the ordering."""
    view = borrow(value, UNORDERED)
    owner = view.owner, current_stream  # for a recording, since CuPy destroys a stream with its object
    return view.replace(owner=owner, stream=streams.handle_of(current_stream), lifetime=lifetime)


def contents(capsule: object) -> _Versioned | _Legacy:
    """The managed tensor inside a capsule that nobody has borrowed yet."""
    for layout, (name, _) in _CAPSULES.items():
        if _is_named(capsule, name):
            return layout.from_address(_pointer_in(capsule, name))
    raise UnusableArrayError("its `__dlpack__` did not give a fresh DLPack capsule")


def _device_label(kind: int, number: int) -> str:
    if kind in (CPU, _CUDA_HOST):
        return HOST
    if kind in (CUDA, CUDA_MANAGED):
        return f"cuda:{number}" if kind == CUDA else "cuda"  # DLPack numbers all managed memory 0
    raise other_device_error(kind)


def other_device_error(kind: int) -> UnusableArrayError:
    name = _OTHER_DEVICES.get(kind, f"DLPack type {int(kind)}")
    return UnusableArrayError(f"the array is on another kind of device ({name}): move it to the CPU or to CUDA")


def code_of(numpy_name: str) -> int:
    """DLPack's code for an element type."""
    return _CODES[numpy_name if numpy_name in _CODES else numpy_name.rstrip("0123456789")]


def _element(tensor: Tensor) -> DType | str:
    if tensor.code in _BYTE_TYPES and tensor.bits == 8:
        name = _BYTE_TYPES[tensor.code]
    elif tensor.code in _KINDS:
        name = f"{_KINDS[tensor.code]}{tensor.bits}"
    else:
        name = f"DLPack type {tensor.code}"
    return element_type(name) if tensor.lanes == 1 else f"vectors of {tensor.lanes} {name}"


def _why_unwritable(loan: _Loan) -> str | None:
    if loan.managed.flags & IS_COPIED:
        return ONLY_A_COPY
    return READ_ONLY if loan.managed.flags & IS_READ_ONLY else None
