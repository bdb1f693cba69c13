"""An array's elements, in the forms that printing and comparing need."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from warpforth.dtypes import CELL_BYTES, F8_TYPES, FORMATS, DType
from warpforth.runtime.views.ndarrays import numpy_type

_CHUNK_ELEMENTS = 2**16

Data = NDArray[Any]


def chunks(array: Data) -> Iterator[Data]:
    """The flattened array in short slices, so that converting a large array takes little memory."""
    flat, length = array.ravel(), max(_CHUNK_ELEMENTS // -(-array.itemsize // CELL_BYTES), 1)
    return (flat[start : start + length] for start in range(0, len(flat), length))


class PlainField(NamedTuple):
    """A field of numbers in an array of records. `values` is a view, with the field's dimensions after the array's."""

    dtype: DType
    offset: int  # of its first number, in the outermost record
    values: Data


def plain_fields(array: Data, dtype: DType, offset: int = 0) -> Iterator[PlainField]:
    """The fields of numbers in an array of records, however deep. Any other array is one such field."""
    if not dtype.is_record:
        yield PlainField(dtype, offset, array)
    for field in dtype.fields:
        yield from plain_fields(array[field.name], field.dtype, offset + field.offset)


def as_objects(flat: Data, dtype: DType, listed: Callable[[Data, DType], list[Any]]) -> list[Any]:
    """The elements as JSON has them: a record is a dictionary, and an array in it is a list for each dimension.

    `listed` converts a flat array of numbers.
    """
    if not dtype.is_record:
        return listed(flat, dtype)
    names, members = [field.name for field in dtype.fields], []
    for field in dtype.fields:
        values = as_objects(flat[field.name].ravel(), field.dtype, listed)
        for extent in reversed(field.shape):
            values = [values[start : start + extent] for start in range(0, len(values), extent)]
        members.append(values)
    return [dict(zip(names, record, strict=True)) for record in zip(*members, strict=True)]


def json_value(value: int | float | str) -> int | float | str:
    """A NaN or an infinity as a string, since JSON has no such numbers, and any other value as it is."""
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def converted(numbers: ArrayLike, dtype: DType) -> Data:
    """Numbers as elements of a type. An 8-bit float is rounded once and saturates, where ml_dtypes would do neither."""
    with np.errstate(all="ignore"):
        if dtype not in F8_TYPES:
            return np.asarray(numbers, numpy_type(dtype))
        format, exact = FORMATS[dtype], np.asarray(numbers, np.float64)
        steps = np.ldexp(1.0, np.maximum(np.frexp(exact)[1] - 1, 1 - format.bias) - format.fraction_bits)
        rounded = np.clip(np.rint(exact / steps) * steps, -format.largest, format.largest)
        return np.where(np.isinf(exact) & format.has_infinity, exact, rounded).astype(numpy_type(dtype))


def shortest_numbers(array: Data) -> list[int | float]:
    """The flattened array as Python numbers. A narrow float becomes the shortest decimal that rounds back to it."""
    flat = array.ravel()
    if flat.dtype.kind in "iu" or flat.dtype.itemsize == 8:
        return list(flat.tolist())
    if flat.dtype.itemsize == 1:  # a bool as 1 or 0, and an 8-bit float in full: 448 is not to be shown as 450
        return list(flat.astype(np.uint8 if flat.dtype.kind == "b" else np.float64).tolist())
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
