"""Makes arrays from patterns and lists of numbers."""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from warpforth.dtypes import F8_TYPES, DType, Leaf
from warpforth.errors import ArgumentError
from warpforth.frontend.header.sample_targets import SampleTarget, leaves_of
from warpforth.harness.elements import Data, converted
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import count, quoted

_RANDOM_INTEGERS_BELOW = 100

# An array's first numbers, which zeros follow; or the name of a pattern; or the whole array.
Initialiser = Sequence[int | float] | str | Data


def make_array(name: str, dtype: DType, shape: tuple[int, ...], initialiser: Initialiser = ()) -> Data:
    """Makes the argument of the param `name`. The name seeds the `random` pattern, so that runs repeat."""
    if isinstance(initialiser, np.ndarray):
        return initialiser
    length = math.prod(shape)
    try:
        data = np.zeros(length, numpy_type(dtype))
        with np.errstate(over="ignore"):
            if isinstance(initialiser, str):
                _fill_with_pattern(data, name, dtype, initialiser)
            elif initialiser:
                _fill_with_list(data, name, dtype, initialiser)
    except (MemoryError, ValueError):
        raise ArgumentError(f"there is not enough memory for the {length:,} elements of {quoted(name)}") from None
    return data.reshape(shape)


def part_of(array: Data, target: SampleTarget) -> Data:
    """A view of the target's values in its param's array."""
    for field in target.fields:
        array = array[field.name]
    return array


def column(array: Data, leaf: Leaf) -> Data:
    """A view of one number in each of an array's elements."""
    return array.getfield(numpy_type(leaf.dtype), leaf.offset)


def _fill_with_list(data: Data, name: str, dtype: DType, numbers: Sequence[int | float]) -> None:
    leaves = leaves_of(dtype)
    if len(numbers) > (room := len(data) * len(leaves)):
        raise ArgumentError(f"{quoted(name)} holds {count(room, 'value')}, but was given {len(numbers):,}")
    for first, leaf in enumerate(leaves[: len(numbers)]):
        values = converted(numbers[first :: len(leaves)], leaf.dtype)
        column(data, leaf)[: len(values)] = values


def _fill_with_pattern(data: Data, name: str, dtype: DType, pattern: str) -> None:
    """A pattern fills each field of a record as it would by itself."""
    if dtype.is_record:
        for field in dtype.fields:
            data[field.name] = make_array(f"{name}.{field.name}", field.dtype, (len(data), *field.shape), pattern)
    elif pattern == "random":
        generator = np.random.default_rng(zlib.crc32(name.casefold().encode()))
        if dtype.is_float:
            data[:] = converted(generator.random(len(data)), dtype)
        else:
            data[:] = generator.integers(min(_RANDOM_INTEGERS_BELOW, dtype.integers.stop), size=len(data))
    elif pattern == "arange":  # assigning converts any other type, and makes no copy
        data[:] = converted(np.arange(len(data)), dtype) if dtype in F8_TYPES else np.arange(len(data))
    else:
        data[:] = 1
