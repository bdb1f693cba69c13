"""Numbers in text, as exactly the values of an element type."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.frontend.literals import OutOfRangeError
from warpforth.frontend.samples import parse_value
from warpforth.frontend.source import quoted
from warpforth.runtime.arrays.ndarray import numpy_type
from warpforth.runtime.samples import Data

_EXACT_IN_A_DOUBLE = 2**53
_SURELY_EXACT = 10**15  # below it, a double keeps a digit of a fraction
_LARGEST_F16 = 65504


def numbers(text: str, dtype: DType, where: str) -> list[int | float]:
    if not text.strip():
        raise ArgumentError(f"{where}: no values are given")
    return [
        number(word, dtype, where)
        for field in text.strip().removesuffix(",").split(",")
        for word in field.split() or [""]
    ]


def number(text: str, dtype: DType, where: str) -> int | float:
    if not text:
        raise ArgumentError(f"{where}: a value is missing")
    try:
        value = parse_value(text, dtype)
    except OutOfRangeError as reason:
        raise ArgumentError(f"{where}: {quoted(text)} does not fit: {reason}") from None
    if value is None:
        raise ArgumentError(f"{where}: {quoted(text)} is not a number")
    if dtype.is_float:
        if _LARGEST_F16 < abs(value) < math.inf and _overflows(value, dtype):
            raise ArgumentError(f"{where}: {quoted(text)} does not fit in {dtype}")
        return float(value)
    if isinstance(value, float) and not _is_exactly_whole(text, value):
        raise ArgumentError(f"{where}: {quoted(text)} is not an exact integer, and the type is {dtype}")
    has_wrapped = value < 0 and text.lstrip("+").isdigit()  # as a literal may, but not data
    if has_wrapped or int(value) not in dtype.integers:
        raise ArgumentError(f"{where}: {quoted(text)} does not fit in {dtype}")
    return int(value)


def _overflows(value: float, dtype: DType) -> bool:
    with np.errstate(over="ignore"):
        return math.isinf(numpy_type(dtype).type(value))


def _is_exactly_whole(text: str, value: float) -> bool:
    """NumPy writes 3 as 3.000000000000000000e+00."""
    try:
        return abs(value) < _EXACT_IN_A_DOUBLE and Decimal(text) == int(value)
    except InvalidOperation:
        return False


def load_rows(rows: list[str], delimiter: str, dtype: DType, width: int) -> tuple[Data, Sequence[int]]:
    """Reads at NumPy's speed, and lists the rows that are left to `number`, which may refuse them or round better."""
    element, text = numpy_type(dtype), "".join(rows)
    is_plain = text.isascii() and not text.count('"') % 2  # NumPy divides at no-break spaces, and closes quotations
    for kind in (np.int64, np.float64)[dtype.is_float :] if is_plain else ():
        with suppress(ValueError, Warning), warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
            wide = np.loadtxt(rows, kind, None, delimiter.strip(" ") or None, quotechar='"', ndmin=2)
            if wide.shape == (len(rows), width):
                unsure = np.flatnonzero(_is_unsure(wide, narrow := wide.astype(element), text))
                return narrow, np.unique(unsure // width).tolist()
    return np.empty((len(rows), width), element), range(len(rows))


def _is_unsure(wide: Data, narrow: Data, text: str) -> Any:
    if narrow.dtype.kind in "iu":
        return (narrow != wide) | ((wide.dtype.kind == "f") & (abs(wide) >= _SURELY_EXACT))
    overflows = np.isinf(narrow)
    overflows &= overflows.any() and overflows.sum() != text.lower().count("inf")
    if narrow.dtype == wide.dtype:
        return overflows
    # A double that lies midway between two narrower floats would be rounded twice.
    below, above = ((abs(wide) * (1 + step)).astype(narrow.dtype) for step in (-(2**-52), 2**-52))
    return overflows | ((below < above) & ((np.rint(wide) != wide) | (abs(wide) >= _SURELY_EXACT)))
