"""Parses numbers from text into an element type, and refuses any that does not fit it."""

import itertools
import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from warpforth.dtypes import F8_TYPES, F64, FORMATS, U64, DType, Leaf
from warpforth.errors import ArgumentError
from warpforth.frontend.header.sample_targets import leaves_of
from warpforth.frontend.header.samples import parse_value
from warpforth.frontend.syntax.literals import OutOfRangeError
from warpforth.harness.elements import Data, converted
from warpforth.harness.initialisers import column
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import quoted

_EXACT_IN_A_DOUBLE = 2**53
_KEEPS_A_FRACTION = 10**15  # below this, a double keeps at least one digit after the point


def parse_list(text: str, dtype: DType, where: str) -> list[int | float]:
    """Parses numbers that commas or spaces separate. `where` starts each error message."""
    if not text.strip():
        raise ArgumentError(f"{where}: no values are given")
    words = (word for field in text.strip().removesuffix(",").split(",") for word in field.split() or [""])
    return [
        parse_number(word, leaf.dtype, f"{where}, at {quoted(leaf.path)}" if leaf.path else where)
        for word, leaf in zip(words, itertools.cycle(leaves_of(dtype)))
    ]


def parse_number(text: str, dtype: DType, where: str) -> int | float:
    """Parses one number exactly. `where` starts each error message."""
    if not text:
        raise ArgumentError(f"{where}: a value is missing")
    try:
        value = parse_value(text, dtype)
    except OutOfRangeError as reason:
        raise ArgumentError(f"{where}: {quoted(text)} does not fit: {reason}") from None
    if value is None:
        raise ArgumentError(f"{where}: {quoted(text)} is not a number")
    if dtype.is_float:
        if abs(value) > FORMATS[dtype].largest and _overflows(value, dtype):
            raise ArgumentError(f"{where}: {quoted(text)} does not fit in {dtype}")
        return float(value)
    if isinstance(value, float) and not _is_exactly_whole(text, value):
        raise ArgumentError(f"{where}: {quoted(text)} is not an exact integer, and the type is {dtype}")
    has_wrapped = value < 0 and text.lstrip("+").isdigit()  # a Forth literal may wrap, but data may not
    if has_wrapped or int(value) not in dtype.integers:
        raise ArgumentError(f"{where}: {quoted(text)} does not fit in {dtype}")
    return int(value)


def _overflows(value: float, dtype: DType) -> bool:
    """Whether a number that is past a type's largest finite value neither rounds to that nor is its infinity."""
    if math.isinf(value):
        return not FORMATS[dtype].has_infinity
    with np.errstate(over="ignore"):
        return not math.isfinite(numpy_type(dtype).type(value))


def _is_exactly_whole(text: str, value: float) -> bool:
    """Whether a float's text is an exact integer, as when NumPy writes 3 as 3.000000000000000000e+00."""
    try:
        return abs(value) < _EXACT_IN_A_DOUBLE and Decimal(text) == int(value)
    except InvalidOperation:
        return False


def parse_rows(rows: list[str], delimiter: str, dtype: DType, width: int) -> tuple[Data, Sequence[int]]:
    """Parses a table's rows at NumPy's speed.

    It also returns the indices of the rows to parse again with `parse_number`, which may refuse them or round better.
    """
    element, text = numpy_type(dtype), "".join(rows)
    # NumPy would divide a number at a no-break space, and close a quotation that is left open.
    is_plain = text.isascii() and not ('"' in text and text.count('"') % 2)
    wide_types = (np.float64,) if dtype.is_float else (np.uint64 if dtype == U64 else np.int64, np.float64)
    for wide_type in wide_types if is_plain else ():
        with suppress(ValueError, Warning), warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
            wide = np.loadtxt(rows, wide_type, None, delimiter.strip(" ") or None, quotechar='"', ndmin=2)
            if wide.shape == (len(rows), width):
                narrow = converted(wide, dtype)
                inexact_rows = np.flatnonzero(_needs_exact_parsing(wide, narrow, dtype, text)) // width
                return narrow, sorted(set(inexact_rows.tolist()))
    return np.empty((len(rows), width), element), range(len(rows))


def parse_records(rows: list[str], delimiter: str, record: DType, leaves: Sequence[Leaf]) -> tuple[Data, Sequence[int]]:
    """As `parse_rows`, for a table whose columns hold these `leaves` of a record. It gives one record for each row."""
    records = np.zeros((len(rows), 1), numpy_type(record))
    wide, inexact_rows = parse_rows(rows, delimiter, F64, len(leaves))
    if len(inexact_rows) == len(rows):
        return records, inexact_rows
    is_inexact = np.zeros(len(rows), bool)
    is_inexact[list(inexact_rows)] = True
    with np.errstate(all="ignore"):
        for leaf, doubles in zip(leaves, wide.T, strict=True):
            narrow = converted(doubles, leaf.dtype) if leaf.dtype.is_float else doubles.astype(numpy_type(leaf.dtype))
            column(records, leaf)[:, 0] = narrow
            if leaf.dtype != F64:
                is_inexact |= _needs_exact_parsing(doubles, narrow, leaf.dtype, "")
    return records, np.flatnonzero(is_inexact).tolist()


def _needs_exact_parsing(wide: Data, narrow: Data, dtype: DType, text: str) -> Any:
    """A mask of the values that may have changed on their way through NumPy's `wide` type to the `narrow` one."""
    is_large = (abs(wide) >= _KEEPS_A_FRACTION) & (wide.dtype.kind == "f")
    if not dtype.is_float:
        return (narrow != wide) | is_large
    has_overflow = np.isinf(narrow).any() and np.isinf(narrow).sum() != text.lower().count("inf")
    if dtype in F8_TYPES:  # which have saturated
        has_overflow = abs(wide) > FORMATS[dtype].largest
    # A double midway between two narrower floats may be rounded twice, unless it has few decimals, as 512.25 has.
    is_tie = (wide.view(np.uint64) << (12 + FORMATS[dtype].fraction_bits)) == 2**63
    return has_overflow | (is_tie & (is_large | (np.rint(wide * 1024) != wide * 1024)))
