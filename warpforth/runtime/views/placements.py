"""Notices when a library has moved an array's memory, for those who keep its address: recordings and shared arrays."""

from typing import Any

import numpy as np

from warpforth.runtime.views import tensors
from warpforth.runtime.views.view import Placement


def of_memory(array: Any) -> tuple[Placement, ...]:
    """Where the memory under an array lies, if holding the array does not keep it there."""
    while isinstance(array, np.ndarray) and array.base is not None:
        array = array.base
    if isinstance(array, np.ndarray):
        return (Placement.of(array, _of_ndarray),)
    if tensors.is_tensor(array):
        return (Placement.of(array.untyped_storage(), _of_storage),)
    if hasattr(array, "__dlpack__"):  # a loan fixes the memory
        return ()
    return (Placement.of(array, _of_interface),) if hasattr(array, "__cuda_array_interface__") else ()


def of_array(array: Any) -> tuple[Placement, ...]:
    """As `of_memory`, and for a tensor also which memory it has, and which the tensor that it is a view of has."""
    holders = (array, array._base) if tensors.is_tensor(array) else ()
    # The parts of a sparse tensor are views of it, though it has no address.
    dense = (each for each in holders if each is not None and each.layout == array.layout)
    return (*of_memory(array), *(Placement.of(each, _of_tensor) for each in dense))


def _of_ndarray(array: Any) -> object:
    return array.__array_interface__["data"][0], array.nbytes


def _of_storage(storage: Any) -> object:
    return storage.data_ptr(), storage.nbytes()


def _of_tensor(tensor: Any) -> object:
    return tensor.data_ptr(), tensor.numel()


def _of_interface(array: Any) -> object:
    interface = array.__cuda_array_interface__
    return interface["data"][0], tuple(interface["shape"])
