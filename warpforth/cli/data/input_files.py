"""Reads the file that `--set NAME=@FILE` names: a .npy file, raw bytes or a table."""

import codecs
import csv
import io
from pathlib import Path
from typing import BinaryIO

import click
import numpy as np

from warpforth import dtypes, limits
from warpforth.api import read_file
from warpforth.cli import files
from warpforth.cli.data import tables
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.harness.elements import Data
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import printable, quoted

RAW_SUFFIX = ".bin"
_E5M2_IN_NPY = b"'descr': '<f1'"  # NumPy writes this type, but cannot read it
UNNAMED_BYTE = np.dtype("V1")  # how a .npy file holds an 8-bit float


def require_bytes(name: str, dtype: DType, what: str) -> None:
    """Refuses raw bytes, which `what` names, for a param of another type than u8 or i8."""
    if dtype not in dtypes.BYTES:
        raise ArgumentError(f"{quoted(name)} is {dtype}, but {what} is raw bytes, which are only for u8 and i8")


class DataFile:
    """A file of input data. It is parsed once for each element type, however many configurations use it.

    `npy` is the array of a .npy file, and None for any other.
    """

    def __init__(self, path: str) -> None:
        self.name = printable(path)
        self._path = Path(path)
        is_npy = path.lower().endswith(".npy")
        self.is_raw = path.lower().endswith(RAW_SUFFIX)
        # A regular .npy or .bin file may have any size. A pipe can be read only once, so its content is kept.
        has_no_limit = is_npy or self.is_raw
        is_streamed = files.is_regular(path) and (has_no_limit or self._path.stat().st_size <= limits.FILE_BYTES)
        self._content = None if is_streamed else read_file(path)
        with self._open() as stream:
            self._start = stream.read(1024)
        is_npy |= not self.is_raw and self._start.startswith(np.lib.format.MAGIC_PREFIX)
        self.npy = self._read_npy() if is_npy else None
        self._tables: dict[DType, Data] = {}

    def npy_for(self, name: str, dtype: DType) -> Data:
        """The array of a .npy file. The format has no names for 8-bit floats, so their param's type decides."""
        assert self.npy is not None
        if self.npy.dtype != UNNAMED_BYTE:
            return self.npy
        if dtype not in dtypes.F8_TYPES:
            advice = "declare it, or define its `type`, as f8e4m3 or f8e5m2"
            raise ArgumentError(f"{quoted(name)} is {dtype}, but {self.name} holds bytes of no named type: {advice}")
        return self.npy.view(numpy_type(dtype))

    def raw(self, dtype: DType) -> Data:
        """The file's bytes, as a table of one row."""
        if dtype not in self._tables:
            try:
                with self._open() as stream:
                    if self._content is None:
                        data = np.fromfile(stream, np.uint8)
                    else:
                        data = np.frombuffer(self._content, np.uint8).copy()
            except MemoryError:
                raise ArgumentError(f"there is not enough memory for {self.name}") from None
            self._tables[dtype] = data.view(numpy_type(dtype))[np.newaxis]
        return self._tables[dtype]

    def table(self, dtype: DType, size: int | None) -> Data:
        """The table's values, in two dimensions. `size` is the length of the array to fill, if that is fixed."""
        if dtype not in self._tables:
            is_utf16 = self._start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            if b"\0" in self._start and not is_utf16:
                raise ArgumentError(
                    f"{self.name} is not a table in text: save it as CSV, or with `numpy.save`; "
                    f"a file of raw bytes is named {RAW_SUFFIX}"
                )
            try:
                with io.TextIOWrapper(self._open(), "utf-16" if is_utf16 else "utf-8-sig", "replace") as stream:
                    self._tables[dtype], heading = tables.read(stream, self.name, dtype, size)
            except csv.Error as error:
                raise ArgumentError(f"{self.name} is not a table of numbers: {printable(str(error))}") from None
            if heading:
                lines = f"{heading[0]} is" if len(heading) == 1 else f"{heading[0]}-{heading[-1]} are"
                click.echo(f"note: {self.name}:{lines} taken as a heading", err=True)
        return self._tables[dtype]

    def _open(self) -> BinaryIO:
        try:
            return self._path.open("rb") if self._content is None else io.BytesIO(self._content)
        except OSError as error:
            raise ArgumentError(f"cannot read {self.name}: {error.strerror}") from None

    def _read_npy(self) -> Data:
        is_e5m2 = _E5M2_IN_NPY in self._start.partition(b"\n")[0]
        with self._open() as file:
            stream = io.BytesIO(file.read().replace(_E5M2_IN_NPY, b"'descr': '|V1'", 1)) if is_e5m2 else file
            try:
                array: Data = np.lib.format.read_array(stream, allow_pickle=False)
            except Exception as error:  # a damaged header raises almost anything
                raise ArgumentError(f"cannot read {self.name} as a .npy file: {printable(str(error))}") from None
        if is_e5m2:
            return array.copy(order="C").view(numpy_type(dtypes.F8E5M2))
        if array.dtype.str[1:] == "V2" and not array.dtype.names:  # the format has no name for bf16
            return array.copy(order="C").view(numpy_type(dtypes.BF16))
        return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
