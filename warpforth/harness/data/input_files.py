"""Reads the file that `@FILE` names, in `--set` or in sample data: a .npy file, a picture, raw bytes or a table."""

import codecs
import csv
import io
import os
import re
import sys
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from warpforth import dtypes, limits
from warpforth.diagnostics.source_files import read_to_end
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.harness.data import pictures, tables
from warpforth.harness.data.pictures import Picture
from warpforth.harness.elements import Data
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.launch import compound_elements
from warpforth.runtime.views import structured
from warpforth.runtime.views.ndarrays import element_of, numpy_type, view_of
from warpforth.text import printable, quoted

RAW_SUFFIX = ".bin"
_E5M2_IN_NPY = b"'descr': '<f1'"  # NumPy writes this type, but cannot read it
_PICTURE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|BM.{4}\0|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|GIF8[79]a", re.DOTALL)


def type_in_npy(dtype: DType) -> np.dtype[Any]:
    """The type with which a .npy file holds elements. Those that NumPy itself lacks are unnamed bytes."""
    if dtype.is_record:
        fields = dtype.fields
        formats = [(type_in_npy(each.dtype), each.shape) for each in fields]
        names, offsets = [each.name for each in fields], [each.offset for each in fields]
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": dtype.size})
    return np.dtype(f"V{dtype.size}") if dtype in dtypes.FROM_ML_DTYPES else numpy_type(dtype)


def _as_pairs(array: Data, param: Scalar | Array) -> Data:
    """A complex array as pairs of floats, if the param's last dimension is 2. Any other array is left as it is."""
    if array.dtype.kind != "c" or not isinstance(param, Array) or not compound_elements.has_pairs(param):
        return array
    return array.reshape(-1).view(array.real.dtype).reshape(compound_elements.shape_of_pairs(param, array.shape))


def require_bytes(name: str, dtype: DType, what: str) -> None:
    """Refuses raw bytes, which `what` names, for a param of another type than u8 or i8."""
    if dtype not in dtypes.BYTES:
        raise ArgumentError(f"{quoted(name)} is {dtype}, but {what} is raw bytes, which are only for u8 and i8")


class DataFile:
    """A file of input data. It is parsed once for each element type, however many configurations use it.

    `npy` is the array of a .npy file, and `picture` that of a picture. Both are None for any other file.
    """

    def __init__(self, path: str, name: str | None = None) -> None:
        name = path if name is None else name
        self.name = printable(name)
        self._path = Path(path)
        is_npy, is_picture = name.lower().endswith(".npy"), pictures.format_of(name) is not None
        self.is_raw = name.lower().endswith(RAW_SUFFIX)
        # Only a regular table has a limit on its bytes. A pipe can be read only once, so its content is kept.
        has_no_limit = is_npy or is_picture or self.is_raw
        is_streamed = os.path.isfile(path) and (has_no_limit or self._path.stat().st_size <= limits.FILE_BYTES)  # noqa: PTH113  (it never raises)
        self._content: bytes | None = None
        try:
            with self._open() as stream:
                self._content = None if is_streamed else read_to_end(stream)
                self._start = stream.read(1024) if self._content is None else self._content[:1024]
        except OSError as error:
            raise ArgumentError(f"cannot read {self.name}: {error.strerror}") from None
        is_npy |= not self.is_raw and self._start.startswith(np.lib.format.MAGIC_PREFIX)
        is_picture = not (is_npy or self.is_raw) and (is_picture or bool(_PICTURE_START.match(self._start)))
        self.npy = self._read_npy() if is_npy else None
        self.picture = self._read_picture() if is_picture else None
        self._tables: dict[DType, Data] = {}

    @property
    def has_shape(self) -> bool:
        """Whether the file gives its array's shape. A table may be only a list of values."""
        return self.npy is not None or self.picture is not None

    def typed_array(self, param: Array) -> Data | None:
        """The values, if they are to decide the param's `type`. A picture serves for floats and bools as they are."""
        if self.picture is None:
            return None if self.npy is None else _as_pairs(self.npy, param)
        is_adaptable = param.dtype.is_float or param.dtype == dtypes.BOOL
        return None if is_adaptable and self.picture.white else self.picture.pixels

    def read(self, param: Scalar | Array, dtype: DType, channels: int | None = None) -> Data:
        """The values for a param whose elements are `dtype`. Those of a .npy file keep their own type.

        A picture is given this many `channels`, if the param has a dimension for them.
        """
        if self.picture is not None:
            return self.picture.array_for(param, dtype, channels)
        if self.npy is not None:
            return self._npy_for(param, dtype)
        if self.is_raw:
            require_bytes(param.name, dtype, self.name)
            return self.raw(dtype)
        return self.table(dtype, param.length if isinstance(param, Array) else 1)

    def as_elements(self, values: Data, param: Scalar | Array) -> Data:
        """What `read` gave, with exactly the param's type. Raises `ArgumentError` if that would need converting."""
        dtype = param.dtype
        if dtype.is_record:
            held = f"it holds {printable(str(values.dtype))}"
            if reason := structured.difference(values.dtype, dtype) if values.dtype.names else held:
                problem = (
                    f"{quoted(param.name)}: the dtype of {self.name} is not that of {quoted(dtype.name)}: {reason}"
                )
                raise ArgumentError(f"{problem}. Save it as {printable(structured.python_for(dtype))}")
        elif not view_of(values).serves_for(dtype):
            held = f"{self.name} holds {printable(str(values.dtype))}"
            advice = f"save it as {dtype.numpy_name}"
            if values.dtype.kind == "c":
                advice = f"a complex array is for {element_of(values.real.dtype)} whose last dimension is 2"
            raise ArgumentError(f"{quoted(param.name)} is {dtype}, but {held}: {advice}")
        return values.view(numpy_type(dtype))  # bools that serve as u8 may be given any byte

    def _npy_for(self, param: Scalar | Array, dtype: DType) -> Data:
        """The format has no names for bf16 and the 8-bit floats, so their param's type decides."""
        assert self.npy is not None
        if self.npy.dtype == type_in_npy(dtype):
            return self.npy.view(numpy_type(dtype))
        if self.npy.dtype == type_in_npy(dtypes.F8E4M3):
            advice = "declare it, or define its `type`, as f8e4m3 or f8e5m2"
            message = f"{quoted(param.name)} is {dtype}, but {self.name} holds bytes of no named type: {advice}"
            raise ArgumentError(message)
        return _as_pairs(self.npy, param)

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
                    f"a picture is a {pictures.FORMAT_NAMES} file, and a file of raw bytes is named {RAW_SUFFIX}"
                )
            try:
                with io.TextIOWrapper(self._open(), "utf-16" if is_utf16 else "utf-8-sig", "replace") as stream:
                    self._tables[dtype], heading = tables.read(stream, self.name, dtype, size)
            except csv.Error as error:
                raise ArgumentError(f"{self.name} is not a table of numbers: {printable(str(error))}") from None
            if heading:
                lines = f"{heading[0]} is" if len(heading) == 1 else f"{heading[0]}-{heading[-1]} are"
                print(f"note: {self.name}:{lines} taken as a heading", file=sys.stderr)
        return self._tables[dtype]

    def _open(self) -> BinaryIO:
        try:
            return self._path.open("rb") if self._content is None else io.BytesIO(self._content)
        except (OSError, ValueError) as error:
            raise ArgumentError(f"cannot read {self.name}: {getattr(error, 'strerror', None) or error}") from None

    def _read_picture(self) -> Picture:
        from warpforth.harness.data import picture_reading

        with self._open() as stream:
            return picture_reading.read(stream, self.name)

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
