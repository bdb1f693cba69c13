"""The types that a `DeviceArray` holds: a kernel's, complex numbers, and NumPy's structured ones."""

from typing import Any

import numpy as np

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.runtime.views.ndarrays import element_of, numpy_type
from warpforth.runtime.views.structured import Structured
from warpforth.runtime.views.view import element_type, type_name
from warpforth.text import one_of, quoted

_COMPLEX = ("complex64", "complex128")
NAMES = one_of([*dtypes.ELEMENTS, *_COMPLEX, "a structured dtype"])
# NumPy's codes are not taken, since its `i8` and `u8` count bytes, and ours count bits.
_BY_CODE: dict[DType | str, DType | str] = {
    code: element_of(np.dtype(code)) for code in ("i1", "i2", "i4", "u1", "u2", "u4", "f2", "f4", "f8", "c8", "c16")
}


def is_held(element: DType | str) -> bool:
    return isinstance(element, DType | Structured) or element in _COMPLEX


def named(caller: str, dtype: Any) -> DType | str:
    """The type that a caller means by WarpForth's, NumPy's or PyTorch's name or object."""
    if isinstance(dtype, DType):
        dtype = numpy_type(dtype)
    elif isinstance(dtype, list | dict) or any(dtype is each for each in (int, float, complex)):
        try:
            dtype = np.dtype(dtype)
        except (TypeError, ValueError, LookupError, OverflowError) as error:
            raise ArgumentError(f"{caller}: {quoted(repr(dtype))} is not a structured dtype: {error}") from None
    if isinstance(dtype, np.dtype):
        element = element_of(dtype)
    else:
        name = type_name(dtype).lower()
        element = dtypes.ELEMENTS.get(name) or element_type(name)
    if not is_held(element):
        known = f"NumPy's is {_BY_CODE[element]} here" if element in _BY_CODE else f"the types are {NAMES}"
        raise ArgumentError(f"{caller}: unknown type {quoted(str(element))}: {known}")
    return element
