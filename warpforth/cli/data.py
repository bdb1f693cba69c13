"""Values for a param, from the command line or from a file."""

import io
import math
from decimal import Decimal, InvalidOperation
from pathlib import Path

import click
import numpy as np

from warpforth import dtypes
from warpforth.api import read_file
from warpforth.cli import files, tables
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.frontend.literals import OutOfRangeError
from warpforth.frontend.problems import count
from warpforth.frontend.samples import PATTERNS, parse_value
from warpforth.frontend.source import decode, printable, quoted
from warpforth.ir.types import Array, Scalar
from warpforth.runtime import samples
from warpforth.runtime.arrays.ndarray import numpy_type
from warpforth.runtime.samples import Data, Filling

_EXACT_IN_A_DOUBLE = 2**53
_LARGEST_F16 = 65504


def from_setting(param: Scalar | Array, text: str) -> Filling:
    """`text` is what follows `--set NAME=`. A .npy file, or a table for a matrix, gives an array."""
    if text.strip().lower() in PATTERNS:
        return text.strip().lower()
    if not text.startswith("@"):
        return numbers(text, param.dtype, quoted(param.name))
    path = str(Path(text[1:]).expanduser()) if text.startswith("@~/") else text[1:]  # no shell expands it here
    is_npy = path.lower().endswith(".npy")
    if is_npy and files.is_regular(path):  # which has an end, so it may have any size
        return _from_npy(Path(path), printable(path))
    content = read_file(path)
    if is_npy or content.startswith(np.lib.format.MAGIC_PREFIX):
        return _from_npy(content, printable(path))
    table = tables.read(decode(content), printable(path), is_for_floats=param.dtype.is_float)
    return _from_table(table, printable(path), param)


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
    if int(value) not in dtype.integers:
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


def _from_npy(content: Path | bytes, path: str) -> Data:
    try:
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
            array: Data = np.lib.format.read_array(stream, allow_pickle=False)
    except Exception as error:  # a damaged header raises almost anything
        raise ArgumentError(f"cannot read {path} as a .npy file: {printable(str(error))}") from None
    if array.dtype.str[1:] == "V2" and not array.dtype.names:  # the format has no name for bf16
        return array.copy(order="C").view(numpy_type(dtypes.BF16))
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)


def _from_table(table: tables.Table, path: str, param: Scalar | Array) -> Filling:
    rows = [[number(cell, param.dtype, f"{path}:{row.line}") for cell in row.cells] for row in table.rows]
    shape, length = (param.shape, param.length) if isinstance(param, Array) else ((), 1)
    values = [value for row in rows for value in row]
    is_matrix = len(shape) == 2 and len(rows) > 1 and max(map(len, rows)) > 1
    if table.doubt and len(values) != length:
        raise ArgumentError(table.doubt)
    for note in table.notes:
        click.echo(f"note: {note}", err=True)
    if not is_matrix:
        return values
    for row in table.rows:
        if len(row.cells) != len(rows[0]):
            lengths = f"{count(len(row.cells), 'value')}, but line {table.rows[0].line} has {len(rows[0]):,}"
            raise ArgumentError(f"{path}:{row.line}: this row of {quoted(param.name)} has {lengths}")
    return samples.make(param.name, param.dtype, (len(rows), len(rows[0])), values)
