"""Values for a param, from the command line or from a file."""

import csv
import io
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np

from warpforth import dtypes
from warpforth.api import read_file
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.frontend.literals import OutOfRangeError
from warpforth.frontend.samples import PATTERNS, parse_value
from warpforth.frontend.source import decode, printable, quoted
from warpforth.ir.types import Array, Scalar
from warpforth.runtime import samples
from warpforth.runtime.samples import Data, Filling

_EXACT_IN_A_DOUBLE = 2**53


def from_setting(param: Scalar | Array, text: str) -> Filling:
    """`text` is what follows `--set NAME=`. A .npy file gives an array, in its own type and shape."""
    if text.strip().lower() in PATTERNS:
        return text.strip().lower()
    if not text.startswith("@"):
        return numbers(text, param.dtype, quoted(param.name))
    path = str(Path(text[1:]).expanduser()) if text.startswith("@~/") else text[1:]  # no shell expands it here
    content = read_file(path)
    if content.startswith(np.lib.format.MAGIC_PREFIX) or path.lower().endswith(".npy"):
        return _from_npy(content, printable(path))
    values = list(_from_table(decode(content), printable(path), param.dtype))
    if not values:
        raise ArgumentError(f"{printable(path)} holds no values")
    return values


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
        return float(value)
    if isinstance(value, float) and not _is_exactly_whole(text, value):
        raise ArgumentError(f"{where}: {quoted(text)} is not an exact integer, and the type is {dtype}")
    if int(value) not in dtype.integers:
        raise ArgumentError(f"{where}: {quoted(text)} does not fit in {dtype}")
    return int(value)


def _is_exactly_whole(text: str, value: float) -> bool:
    """NumPy writes 3 as 3.000000000000000000e+00."""
    try:
        return abs(value) < _EXACT_IN_A_DOUBLE and Decimal(text) == int(value)
    except InvalidOperation:
        return False


def _from_npy(content: bytes, path: str) -> Data:
    try:
        array: Data = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # a damaged header raises almost anything
        raise ArgumentError(f"cannot read {path} as a .npy file: {printable(str(error))}") from None
    if array.dtype.str[1:] == "V2" and not array.dtype.names:  # the format has no name for bf16
        return array.copy(order="C").view(samples.numpy_type(dtypes.BF16))
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _from_table(text: str, path: str, dtype: DType) -> Iterator[int | float]:
    """Row by row. Where semicolons or tabs divide the columns a comma is refused: it may be either kind of mark."""
    delimiter = next((each for each in ";\t" if each in text), ",")
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    gap = None  # empty cells may end the table; anywhere else they would shift the values after them
    try:
        for row in rows:
            where, fields = f"{path}:{rows.line_num}", [field.strip() for field in row]
            if gap and any(fields):
                raise ArgumentError(f"{gap}: a value is missing at the end of the line")
            while fields and not fields[-1]:
                fields.pop()
                gap = where if any(fields) else gap
            # Spaces divide values only where nothing else does, or `1 000` would be two.
            for field in fields[0].split() if len(row) == 1 and fields and delimiter not in text else fields:
                if "," in field:
                    raise ArgumentError(
                        f"{where}: {quoted(field)} has a comma: write a decimal point, and no separators"
                    )
                yield number(field, dtype, where)
    except csv.Error as error:
        raise ArgumentError(f"{path}:{rows.line_num}: this is not a table of numbers: {error}") from None
