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
from warpforth.frontend.header.samples import parse_value
from warpforth.frontend.syntax.literals import OutOfRangeError
from warpforth.harness.samples import Data
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import quoted

_EXACT_IN_A_DOUBLE = 2**53
_SURELY_EXACT = 10**15  # below it, a double keeps a digit of a fraction
_FRACTION_BITS = {"f64": 52, "f32": 23, "f16": 10, "bf16": 7}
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
    # NumPy would divide a number at a no-break space, and close a quotation that is left open.
    is_plain = text.isascii() and not ('"' in text and text.count('"') % 2)
    for kind in (np.int64, np.float64)[dtype.is_float :] if is_plain else ():
        with suppress(ValueError, Warning), warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
            wide = np.loadtxt(rows, kind, None, delimiter.strip(" ") or None, quotechar='"', ndmin=2)
            if wide.shape == (len(rows), width):
                unsure = np.flatnonzero(_is_unsure(wide, narrow := wide.astype(element), dtype, text)) // width
                return narrow, sorted(set(unsure.tolist()))
    return np.empty((len(rows), width), element), range(len(rows))


def _is_unsure(wide: Data, narrow: Data, dtype: DType, text: str) -> Any:
    is_large = (abs(wide) >= _SURELY_EXACT) & (wide.dtype.kind == "f")
    if not dtype.is_float:
        return (narrow != wide) | is_large
    has_overflow = np.isinf(narrow).any() and np.isinf(narrow).sum() != text.lower().count("inf")
    # A double midway between two narrower floats may be rounded twice, unless it has few decimals, as 512.25 has.
    is_tie = (wide.view(np.uint64) << (12 + _FRACTION_BITS[dtype.name])) == 2**63
    return has_overflow | (is_tie & (is_large | (np.rint(wide * 1024) != wide * 1024)))
