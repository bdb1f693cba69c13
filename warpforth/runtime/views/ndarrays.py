"""Views of buffers and of NumPy's arrays, which are read directly: DLPack is slower, and NumPy exports no bf16."""

import copy
import ctypes
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpforth.dtypes import FROM_ML_DTYPES, DType
from warpforth.errors import DeviceError
from warpforth.runtime.views import layouts
from warpforth.runtime.views.structured import Structured
from warpforth.runtime.views.view import HOST, MASKED, READ_ONLY, ArrayView, UnusableArrayError, element_type

_OBJECT_HEADER_BYTES = object.__basicsize__
# The second is on a result of `np.broadcast_arrays`, which is only writeable with a warning.
_WRITEABLE, _WARNS_ON_WRITE = 0x400, 1 << 31
_pointer_at = ctypes.c_size_t.from_address


def view_of(array: NDArray[Any], *, is_raw: bool = False) -> ArrayView:
    if type(array) is not np.ndarray and _is_masked(array):
        raise UnusableArrayError(MASKED)
    return ArrayView(
        address_of(array) if type(array) is np.ndarray else array.ctypes.data,  # any other type may be a proxy
        array.shape,
        None if array.flags.c_contiguous else array.strides,
        element_of(array.dtype),
        device=HOST,
        owner=array,
        is_raw=is_raw,
        why_unwritable=None if is_writeable(array) else READ_ONLY,
    )


def address_of(array: NDArray[Any]) -> int:
    """For an `np.ndarray` itself. It reads the first field as NumPy's C macro does, which beats any attribute."""
    return _pointer_at(id(array) + _OBJECT_HEADER_BYTES).value


def is_writeable(array: NDArray[Any]) -> bool:
    return array.flags.num & (_WRITEABLE | _WARNS_ON_WRITE) == _WRITEABLE


def _is_masked(array: NDArray[Any]) -> bool:
    """`np.ma.is_masked` fails on a structured array."""
    return b"\1" in np.ma.getmask(array).tobytes()


def view_of_buffer(value: Any) -> ArrayView | None:
    """The view of an object with the buffer protocol, or None for any other. It cannot be resized while that lives."""
    if isinstance(value, np.generic):  # a number, though it has a buffer
        return None
    try:
        buffer = memoryview(value)
    except TypeError:
        return None
    if (structure := _structure_in(buffer)) is not None:
        return view_of(np.ndarray(buffer.shape or (), structure, buffer))
    array = np.asarray(buffer)
    if array.dtype.str[1:] in ("u1", "S1"):
        return view_of(array.view(np.uint8), is_raw=True)
    return view_of(array)


def _structure_in(buffer: memoryview) -> np.dtype[Any] | None:
    """The type of a buffer of ctypes structures. Before Python 3.12, its format leaves out the padding."""
    kind: Any = type(buffer.obj)
    while issubclass(kind, ctypes.Array):
        kind = kind._type_
    is_whole = issubclass(kind, ctypes.Structure) and buffer.format == memoryview(buffer.obj).format
    return _numpy_structure(kind) if is_whole and buffer.itemsize == ctypes.sizeof(kind) else None


_numpy_structure: Callable[[type], np.dtype[Any]] = functools.lru_cache(64)(lambda kind: np.dtype(kind))


@functools.lru_cache(maxsize=64)  # NumPy takes microseconds to name a type
def element_of(dtype: np.dtype[Any]) -> DType | str:
    """Goes by name, which finds the types of ml_dtypes without importing it. A foreign byte order is named `>f8`."""
    if dtype.names and dtype.itemsize and not dtype.hasobject:
        return Structured(dtype)
    return element_type(str(dtype))


@functools.lru_cache(maxsize=256)
def numpy_type(dtype: DType | str) -> np.dtype[Any]:
    """NumPy's type for an element type, a record or the `dtype` of a view."""
    if isinstance(dtype, Structured):
        return dtype.numpy
    if isinstance(dtype, DType) and dtype.is_record:
        return np.dtype([(each.name, numpy_type(each.dtype), each.shape) for each in dtype.fields], align=True)
    if dtype == "complex32":  # PyTorch's
        return np.dtype([("real", np.float16), ("imag", np.float16)])
    if dtype in FROM_ML_DTYPES:
        import ml_dtypes  # noqa: F401  (it teaches NumPy the name)
    return np.dtype(dtype.numpy_name if isinstance(dtype, DType) else dtype)


class RecordTypes(Mapping[str, np.dtype[Any]]):
    """NumPy's types for some records, by their names in any case."""

    def __init__(self, records: Iterable[DType]) -> None:
        self._records = {record.name.casefold(): record for record in records}

    def __getitem__(self, name: str) -> np.dtype[Any]:
        if (record := self._records.get(str(name).casefold())) is None:
            raise KeyError(name)
        return copy.deepcopy(numpy_type(record))  # since the caller may rename its fields

    def __iter__(self) -> Iterator[str]:
        return (record.name for record in self._records.values())

    def __len__(self) -> int:
        return len(self._records)

    def __repr__(self) -> str:
        return repr(dict(self))


def byte_size(view: ArrayView) -> int:
    """The bytes of an array's elements."""
    return view.length * numpy_type(view.dtype).itemsize


def no_room(size: int) -> DeviceError:
    """The error for an array that the host cannot allocate."""
    return DeviceError(f"the host has no room for an array of {size:,} bytes")


def bytes_at(address: int, size: int) -> NDArray[np.uint8]:
    """The host's memory at an address, as an array that does not keep it alive."""
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


def strides_of(view: ArrayView) -> tuple[int, ...]:
    """An array's strides in bytes, whether or not it is contiguous."""
    return view.strides or layouts.row_major(view.shape, numpy_type(view.dtype).itemsize)


def extent_of(view: ArrayView) -> range:
    """The addresses from a view's lowest byte to its highest."""
    reach = layouts.reach(view.shape, strides_of(view), numpy_type(view.dtype).itemsize)
    return range(view.address + reach.start, view.address + reach.stop)


def elements_at(address: int, shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> NDArray[Any]:
    """A strided array in the host's memory, as elements that can only be copied. It does not keep them alive."""
    reach = layouts.reach(shape, strides, itemsize)
    dtype = f"u{itemsize}" if itemsize in (1, 2, 4, 8) else f"V{itemsize}"
    return np.ndarray(shape, dtype, bytes_at(address + reach.start, len(reach)), -reach.start, strides)
