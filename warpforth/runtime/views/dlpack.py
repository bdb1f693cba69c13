"""Borrows an array through DLPack, in a capsule of version 1 or of the older, unversioned kind."""

import ctypes
import sys
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

from warpforth.dtypes import DType
from warpforth.runtime.devices.cuda.pointers import memory_at
from warpforth.runtime.views.view import (
    ANY_GPU,
    HOST,
    ONLY_A_COPY,
    READ_ONLY,
    ArrayRecord,
    UnusableArrayError,
    element_type,
    is_row_major,
)

# As the stream: the producer is to order nothing, because we do.
UNORDERED = -1

VERSION = (1, 1)
CPU, CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_OTHER_DEVICES = {4: "OpenCL", 7: "Vulkan", 8: "Metal", 10: "ROCm", 11: "ROCm", 14: "oneAPI", 15: "WebGPU"}
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", **dict.fromkeys(range(7, 18), "float")}
_BOOL = 6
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


def _capsule_function(name: str, result: Any) -> Any:
    """With a prototype of our own, because other libraries set the types on those of `ctypes.pythonapi`."""
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, c_char_p)((f"PyCapsule_{name}", ctypes.pythonapi))


_is_named = _capsule_function("IsValid", c_int)
_pointer_in = _capsule_function("GetPointer", c_void_p)
_rename = _capsule_function("SetName", c_int)


class _Loan:
    """Whoever renames a capsule must call its tensor's deleter, once."""

    def __init__(self, managed: _Versioned | _Legacy, lender: object) -> None:
        self.managed = managed
        self._lender = lender

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if not is_finalizing() and self.managed.deleter:  # at exit, the producer's library may have gone
            self.managed.deleter(ctypes.addressof(self.managed))


def gpu_number(value: Any) -> int | None:
    """As the producer gives it, without exporting anything. None for the host's memory."""
    kind, number = value.__dlpack_device__()
    return int(number) if _is_gpu_memory(kind) else None


def describe(value: Any, stream: int | None) -> ArrayRecord:
    """The producer makes `stream` wait for its own work on the array. It must be None for the host's memory."""
    try:
        capsule = value.__dlpack__(stream=stream, max_version=VERSION)
    except TypeError:  # a producer from before version 1
        capsule = value.__dlpack__(stream=stream)
    loan = _borrow(capsule, value)
    if loan.managed.major != VERSION[0]:
        raise UnusableArrayError(f"the array came as DLPack {loan.managed.major}, and only version 1 can be read")
    tensor = loan.managed.tensor
    address, shape = (tensor.data or 0) + tensor.byte_offset, tuple(tensor.shape[: tensor.ndim])
    if not tensor.data and 0 not in shape:
        raise UnusableArrayError("the array has no memory behind it")
    is_contiguous = not tensor.strides or is_row_major(shape, tensor.strides[: tensor.ndim], 1)
    device = _device(tensor, address, is_empty=0 in shape)
    return ArrayRecord(address, shape, _element(tensor), is_contiguous, _why_unwritable(loan), device, loan)


def contents(capsule: object) -> _Versioned | _Legacy:
    for layout, (name, _) in _CAPSULES.items():
        if _is_named(capsule, name):
            return layout.from_address(_pointer_in(capsule, name))
    raise UnusableArrayError("its `__dlpack__` did not give a fresh DLPack capsule")


def _borrow(capsule: object, lender: object) -> _Loan:
    managed = contents(capsule)
    _rename(capsule, _CAPSULES[type(managed)][1])
    return _Loan(managed, lender)


def _is_gpu_memory(kind: int) -> bool:
    if kind not in (CPU, CUDA, _CUDA_HOST, _CUDA_MANAGED):
        name = _OTHER_DEVICES.get(kind, f"DLPack type {int(kind)}")
        raise UnusableArrayError(f"the array is on another kind of device ({name}): move it to the CPU or to CUDA")
    return kind in (CUDA, _CUDA_MANAGED)


def _device(tensor: Tensor, address: int, *, is_empty: bool) -> str:
    if tensor.device_type == _CUDA_MANAGED:  # DLPack numbers all of it 0
        return f"cuda:{memory.gpu}" if not is_empty and (memory := memory_at(address)) else ANY_GPU
    return f"cuda:{tensor.device_id}" if _is_gpu_memory(tensor.device_type) else HOST


def _element(tensor: Tensor) -> DType | str:
    if tensor.code == _BOOL:
        name = "bool"
    elif tensor.code in _KINDS:
        name = f"{_KINDS[tensor.code]}{tensor.bits}"
    else:
        name = f"DLPack type {tensor.code}"
    return element_type(name) if tensor.lanes == 1 else f"vectors of {tensor.lanes} {name}"


def _why_unwritable(loan: _Loan) -> str | None:
    if loan.managed.flags & IS_COPIED:
        return ONLY_A_COPY
    return READ_ONLY if loan.managed.flags & IS_READ_ONLY else None
