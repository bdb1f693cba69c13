"""Lends an array through DLPack, and names its type for the CUDA array interface.

A consumer may call the deleter from any thread, while an exception is pending, or after the interpreter has gone,
and a ctypes callback survives only the first. So NumPy makes the capsule, with its own destructor and deleter, for an
empty array that holds our memory, and we fill in the tensor.
"""

import ctypes
from typing import Any

import numpy as np

from warpforth.dtypes import FROM_ML_DTYPES
from warpforth.runtime.views import dlpack, ndarrays
from warpforth.runtime.views.view import ArrayView


class _Holder(np.ndarray[Any, Any]):
    """An empty array that keeps `held` alive."""

    held: object


def can_be_versioned(max_version: tuple[int, int] | None) -> bool:
    return max_version is not None and max_version[0] >= 1


def interface_type(dtype: np.dtype[Any]) -> dict[str, object] | None:
    """The entries of the CUDA array interface that give a type, or None if they cannot."""
    if not dtype.names:
        return None if ndarrays.element_of(dtype) in FROM_ML_DTYPES else {"typestr": dtype.str}
    try:
        fields: Any = dtype.descr
        is_exact = np.lib.format.descr_to_dtype(fields) == dtype
    except (ValueError, TypeError):  # its fields overlap, are out of order, or have no code
        return None
    return {"typestr": dtype.str, "descr": fields} if is_exact else None


def capsule_of(
    view: ArrayView, device: tuple[int, int], dtype: np.dtype[Any], *, is_versioned: bool, is_copy: bool
) -> object:
    rank = len(view.shape)
    shape = (ctypes.c_int64 * rank)(*view.shape)
    strides = (ctypes.c_int64 * rank)(*(stride // dtype.itemsize for stride in ndarrays.strides_of(view)))
    holder = _Holder(0, np.uint8)
    holder.held = view.owner, shape, strides
    capsule = holder.__dlpack__(max_version=dlpack.VERSION) if is_versioned else holder.__dlpack__()
    managed = dlpack.contents(capsule)
    address = view.address if view.length else None
    code = dlpack.code_of(dtype.name)
    managed.tensor = dlpack.Tensor(address, *device, rank, code, 8 * dtype.itemsize, 1, shape, strides, 0)
    if is_versioned:
        managed.flags = dlpack.IS_READ_ONLY * bool(view.why_unwritable) | dlpack.IS_COPIED * is_copy
    return capsule
