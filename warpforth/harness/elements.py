"""An array's elements, in the forms that printing and comparing need."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CHUNK_ELEMENTS = 2**16

Data = NDArray[Any]


def chunks(array: Data) -> Iterator[Data]:
    """The flattened array in short slices, so that converting a large array takes little memory."""
    flat = array.ravel()
    return (flat[start : start + _CHUNK_ELEMENTS] for start in range(0, len(flat), _CHUNK_ELEMENTS))


def shortest_numbers(array: Data) -> list[int | float]:
    """The flattened array as Python numbers. A narrow float becomes the shortest decimal that rounds back to it."""
    flat = array.ravel()
    if flat.dtype.kind in "iu" or flat.dtype.itemsize == 8:
        return list(flat.tolist())
    with np.errstate(all="ignore"):
        shortest = flat.astype(np.float64)
        if flat.dtype.kind == "f":
            spellings = [flat.astype(str)]
        else:  # ml_dtypes always prints six digits, although four tell any two bf16 values apart
            spellings = [np.char.mod(f"%.{digits}g", shortest) for digits in (4, 3, 2, 1)]
        for spelling in spellings:
            doubles = spelling.astype(np.float64)
            shortest = np.where(doubles.astype(flat.dtype) == flat, doubles, shortest)
    return list(shortest.tolist())
