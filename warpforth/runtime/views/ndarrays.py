"""NumPy's arrays, read directly: DLPack is slower, and NumPy will not export bf16 through it."""

import ctypes
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpforth.dtypes import BF16, DType
from warpforth.runtime.views.view import HOST, MASKED, READ_ONLY, ArrayRecord, UnusableArrayError, element_type

# NumPy's C interface fixes the data's address as an array's first field. `array.ctypes` takes five times as long.
_DATA_FIELD = object.__basicsize__
_word_at = ctypes.c_size_t.from_address


def describe(array: NDArray[Any]) -> ArrayRecord:
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise UnusableArrayError(MASKED)
    flags = array.flags
    why_unwritable = None if flags.writeable else READ_ONLY
    address = address_of(array)
    return ArrayRecord(address, array.shape, element_of(array.dtype), flags.c_contiguous, why_unwritable, HOST, array)


def address_of(array: NDArray[Any]) -> int:
    return _word_at(id(array) + _DATA_FIELD).value


@functools.lru_cache(maxsize=64)  # NumPy takes microseconds to spell a type
def element_of(dtype: np.dtype[Any]) -> DType | str:
    """Goes by name, which finds ml_dtypes' bfloat16 without importing it. A foreign byte order is spelt `>f8`."""
    return element_type(str(dtype))


@functools.cache
def numpy_type(dtype: DType | str) -> np.dtype[Any]:
    if dtype == BF16:
        import ml_dtypes  # noqa: F401  (it teaches NumPy the name)
    return np.dtype(dtype.numpy_name if isinstance(dtype, DType) else dtype)
