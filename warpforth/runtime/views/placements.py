"""Notices when a library has moved an array's memory, for those who keep its address: recordings and shared arrays."""

from typing import Any

import numpy as np

from warpforth.runtime.views import libraries, ndarrays
from warpforth.runtime.views.view import Described, Placement

CAUSES = "as by `resize`, `share_memory_` or `Module.to`"


def of_memory(array: Any) -> tuple[Placement, ...]:
    """Where the memory under an array lies, if holding the array does not keep it there."""
    while isinstance(array, np.ndarray) and array.base is not None:
        array = array.base
    if isinstance(array, np.ndarray):
        return (Placement.of(array, _of_ndarray),)
    if libraries.is_torch(array):
        return (Placement.of(array.untyped_storage(), _of_storage),)
    if isinstance(array, Described) or hasattr(array, "__dlpack__"):  # a loan fixes the memory
        return ()
    return (Placement.of(array, _of_interface),) if hasattr(array, "__cuda_array_interface__") else ()


def of_array(array: Any) -> tuple[Placement, ...]:
    """Also which memory a tensor has, and the tensor that it is a view of."""
    tensors = (array, array._base) if libraries.is_torch(array) else ()
    return (*of_memory(array), *(Placement.of(each, _of_tensor) for each in tensors if each is not None))


def _of_ndarray(array: Any) -> object:
    return ndarrays.address_of(array), array.nbytes


def _of_storage(storage: Any) -> object:
    return storage.data_ptr(), storage.nbytes()


def _of_tensor(tensor: Any) -> object:
    return tensor.data_ptr(), tensor.numel()


def _of_interface(array: Any) -> object:
    interface = array.__cuda_array_interface__
    return interface["data"][0], tuple(interface["shape"])
