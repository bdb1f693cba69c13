"""WarpForth's own array: contiguous memory on the CPU or a GPU, with a shape and a type, and no arithmetic."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.runtime import arrays, devices
from warpforth.runtime.arrays import ANY_GPU, HOST, ArrayRecord, copying, lending, sharing
from warpforth.runtime.compile import defines
from warpforth.runtime.devices.cpu import host_memory
from warpforth.runtime.devices.cuda import resident
from warpforth.runtime.devices.cuda.device import Device
from warpforth.runtime.devices.cuda.streams import LEGACY_DEFAULT
from warpforth.runtime.launch import recording
from warpforth.runtime.results import DeviceName
from warpforth.runtime.views import dlpack, ndarrays
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.runtime.views.view import ONLY_A_COPY, Described, Renewer, element_type
from warpforth.text import one_of, quoted

_COMPLEX = ("complex64", "complex128")  # which `ops.fft` takes
_READ_ONLY_IS_IGNORED = "is read-only, which a borrower such as PyTorch may ignore"
_MOST_DIMENSIONS = 64  # NumPy's limit


class DeviceArray(Described):
    """Made by `to_device`, `empty` and `ops`. Kernels use it in place, and other libraries borrow it by DLPack."""

    __slots__ = ("__weakref__", "_gpu")
    __module__ = "warpforth"

    def __init__(self, record: ArrayRecord, gpu: Device | None = None, producer: Renewer | None = None) -> None:
        if not isinstance(record, ArrayRecord):
            raise ArgumentError("a DeviceArray is made by `to_device` or `empty`")
        self._record = record
        self._gpu = gpu
        self._producer = producer

    @property
    def shape(self) -> tuple[int, ...]:
        return self._record.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_type(self._record.dtype)

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._record.device

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._record.length

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no dimensions has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a DeviceArray has no truth value: read it with `numpy()`, or use its `size`")

    def __eq__(self, other: object) -> bool:
        """By identity, `token[0] == 2` would be false whatever the array held."""
        if other is not self and isinstance(other, (numbers.Number, DeviceArray)):
            raise TypeError("a DeviceArray does not compare its values: read them with `numpy()`")
        return other is self or NotImplemented

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        """Without the values, since reading them would wait."""
        note = ", read-only" if self._record.why_unwritable else ""
        return f"<DeviceArray {_spelt(self._record)} on {self.device}{note}>"

    def numpy(self) -> NDArray[Any]:
        """A copy on the host, after all the kernels that were launched on it."""
        if recording.is_recording():
            raise ArgumentError(
                "a DeviceArray cannot be read inside `record`, since a replay would not read it again: "
                "read it after the `with` block, or after a replay"
            )
        try:
            result = np.empty(self.shape, self.dtype)
        except MemoryError:
            raise host_memory.no_room(self.nbytes) from None
        copying.fill(ndarrays.describe(result), None, _describe("numpy", self))
        return result

    def copy_from(self, array: object) -> None:
        """Overwrites it with an array of its shape and type, after earlier kernels and before later ones."""
        target, source = _describe("copy_from", self), _describe("copy_from", array)
        if (source.shape, source.dtype) != (target.shape, target.dtype):
            raise ArgumentError(f"copy_from: the array is {_spelt(target)}, but was given {_spelt(source)}")
        if target.why_unwritable:
            raise ArgumentError(f"copy_from: {target.why_unwritable}")
        _copy(target, self._gpu, source)

    def reshape(self, *shape: SupportsIndex | Sequence[SupportsIndex]) -> DeviceArray:
        """A view. One extent may be -1, for whatever is left."""
        asked = _extents("reshape", shape[0] if len(shape) == 1 else shape, least=-1)
        extents = asked
        if asked.count(-1) == 1 and (known := -math.prod(asked)):
            extents = tuple(self.size // known if extent == -1 else extent for extent in asked)
        if -1 in extents or math.prod(extents) != self.size:
            raise ArgumentError(f"reshape: the array is {_spelt(self._record)}, which cannot take the shape {asked}")
        return self._view(0, extents)

    def __getitem__(self, index: SupportsIndex | slice) -> DeviceArray:
        """A view of one row, or of a run of them."""
        if not self.shape:
            raise IndexError("an array with no dimensions has no rows")
        try:
            rows = None if isinstance(index, bool) else range(self.shape[0])[index]
        except IndexError:
            raise IndexError(f"the array is {_spelt(self._record)}, and has no row {index}") from None
        except (TypeError, ValueError):
            rows = None
        rest = self.shape[1:]
        if isinstance(rows, int):
            return self._view(rows * math.prod(rest), rest)
        if rows is None or rows.step != 1:
            raise ArgumentError(
                "a DeviceArray is contiguous, so its index is an integer or a slice with a step of 1, "
                f"on the first axis, and not {quoted(repr(index))}"
            )
        return self._view(rows.start * math.prod(rest), (len(rows), *rest))

    def __iter__(self) -> Iterator[DeviceArray]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[object, ...]:
        """By value, for `pickle` and `copy`: an address means nothing without its owner."""
        return to_device, (self.numpy(), self.device)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray becomes NumPy's only by a copy; on the CPU, `from_dlpack` shares it")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return lending.device_of(self._record)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        moves = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if moves and tuple(dl_device or ()) != (dlpack.CPU, 0):
            raise BufferError(f"the array is on {self.device}, and cannot be lent on the DLPack device {dl_device}")
        gpu = None if moves else self._gpu
        _check_stream(stream, gpu)
        record = _describe("__dlpack__", self)
        needs_copy = moves or bool(record.why_unwritable)
        if needs_copy and copy is False:
            reason = f"is on {self.device}" if moves else _READ_ONLY_IS_IGNORED
            raise BufferError(f"the array {reason}, so only a copy can be lent")
        if is_copy := bool(needs_copy or copy):
            # A copy that was not asked for stays read-only, so that a write to it is not lost in silence.
            record = _copy_of(record, gpu)._record._replace(why_unwritable=None if copy else record.why_unwritable)
        if gpu:
            _note_loan(record)
            # The consumer cannot know of a copy that we have queued, even if it does its own ordering.
            if stream != dlpack.UNORDERED:
                resident.order(gpu, earlier=record.stream or LEGACY_DEFAULT, later=stream or LEGACY_DEFAULT)
            elif is_copy:
                resident.wait(gpu)
        return lending.capsule_of(
            record, self.dtype, is_versioned=lending.can_be_versioned(max_version), is_copy=is_copy
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._gpu is None:
            raise AttributeError("an array on the CPU has no `__cuda_array_interface__`")
        if self._record.dtype == dtypes.BF16:
            raise AttributeError("`__cuda_array_interface__` cannot spell bfloat16: use DLPack")
        if self._record.why_unwritable:
            raise AttributeError(f"the array {_READ_ONLY_IS_IGNORED}, so it has no interface: DLPack lends a copy")
        _note_loan(record := _describe("__cuda_array_interface__", self))
        data = record.address if self.size else 0, False
        layout = {"shape": self.shape, "typestr": self.dtype.str, "strides": None}
        return {"version": 3, "data": data, "stream": record.stream, **layout}

    def _view(self, start: int, shape: tuple[int, ...]) -> DeviceArray:
        address = self._record.address + start * self.dtype.itemsize
        return DeviceArray(self._record._replace(address=address, shape=shape), self._gpu, self._producer)


def empty(
    shape: SupportsIndex | Sequence[SupportsIndex], dtype: object = "f32", device: DeviceName = None
) -> DeviceArray:
    """A new array, whose values are undefined. `device` is as for `launch`."""
    return allocate(_extents("empty", shape, least=0), _element(dtype), devices.choose(device), is_sparse=True)


def to_device(array: object, device: DeviceName = None, *, copy: bool | None = True) -> DeviceArray:
    """A copy of any array. With `copy=None` its memory is shared if it can be, and with `False` it must be."""
    if not isinstance(copy, (bool, np.bool_, type(None))):
        raise ArgumentError(f"to_device: `copy` is True, False or None, not {quoted(repr(copy))}")
    source = _describe("to_device", array)
    stays = devices.check_name(device) in ("auto", ANY_GPU) and source.device != HOST
    gpu = devices.choose(source.device if stays else device)
    if copy:
        return _copy_of(source, gpu)
    if obstacle := _why_unshareable(source, gpu):
        if copy is None:
            return _copy_of(source, gpu)
        raise ArgumentError(f"to_device: `copy` is False, but the array {obstacle}")
    if isinstance(array, DeviceArray):
        return array._view(0, array.shape)
    record, producer = sharing.share(array, source, gpu)
    return DeviceArray(record, gpu, producer)


def allocate(shape: tuple[int, ...], dtype: DType | str, gpu: Device | None, *, is_sparse: bool = False) -> DeviceArray:
    """`empty`, for arguments that are known to be sound."""
    return DeviceArray(copying.allocate(shape, dtype, gpu, is_sparse=is_sparse), gpu)


def _copy_of(source: ArrayRecord, gpu: Device | None) -> DeviceArray:
    result = allocate(source.shape, source.dtype, gpu)
    _copy(result._record, gpu, source)
    return result


def _copy(target: ArrayRecord, gpu: Device | None, source: ArrayRecord) -> None:
    copy = copying.Copy(target, gpu, source)
    copy.run()
    recording.keep(recording.Step(copy, {"a copy's target": target, "a copy's source": source}, is_launch=False))


def _note_loan(record: ArrayRecord) -> None:
    if isinstance(record.owner, resident.Allocation):
        record.owner.lend()


def _describe(caller: str, array: object) -> ArrayRecord:
    try:
        record = arrays.describe(array)
    except arrays.UnusableArrayError as error:
        raise ArgumentError(f"{caller}: {error}") from error.__cause__
    if record is None:
        raise ArgumentError(f"{caller}: it takes an array, such as NumPy's, and not {quoted(type(array).__name__)}")
    if not isinstance(record.dtype, DType) and record.dtype not in _COMPLEX:
        raise ArgumentError(f"{caller}: the array holds {record.dtype}, but the types are {_type_names()}")
    if not record.is_contiguous and not isinstance(array, np.ndarray):
        raise ArgumentError(f"{caller}: the array is not contiguous in row-major order: see a tensor's `contiguous`")
    return record


def _why_unshareable(source: ArrayRecord, gpu: Device | None) -> str | None:
    if source.device not in ((gpu.label, ANY_GPU) if gpu else (HOST,)):
        return f"is on {source.device}, and not on {gpu.label if gpu else HOST}"
    if source.why_unwritable == ONLY_A_COPY:
        return "is lent by its library only as a copy"
    if not source.is_contiguous:
        return "is not contiguous in row-major order"
    if source.length and source.address % (size := numpy_type(source.dtype).itemsize):
        return f"does not start at a multiple of {size} bytes"
    return None


def _check_stream(stream: object, gpu: Device | None) -> None:
    if stream is None:
        return
    if gpu is None:
        raise ValueError(f"the CPU has no streams, so `stream` must be None, not {stream!r}")
    if not isinstance(stream, int) or not (stream == dlpack.UNORDERED or 0 < stream < 2**64):
        raise ValueError(f"`stream` must be None, -1, or a stream's handle other than 0, not {stream!r}")


def _extents(caller: str, shape: Any, least: int) -> tuple[int, ...]:
    try:
        given = tuple(shape) if np.iterable(shape) else (shape,)
        extents = tuple(map(operator.index, given))
        is_sound = len(extents) <= _MOST_DIMENSIONS and all(least <= extent <= dtypes.CELL_MAX for extent in extents)
        if is_sound and bool not in map(type, given) and not isinstance(shape, (str, bytes, Set, Mapping)):
            return extents
    except TypeError:
        pass
    raise ArgumentError(f"{caller}: a shape is integers that are not negative, and not {quoted(repr(shape))}")


def _element(dtype: object) -> DType | str:
    name = defines.type_name(dtype).lower()
    element = dtypes.ELEMENTS.get(name) or element_type(name)
    if not isinstance(element, DType) and element not in _COMPLEX:
        raise ArgumentError(f"empty: unknown type {quoted(name)}: the types are {_type_names()}")
    return element


def _type_names() -> str:
    return one_of([*dtypes.ELEMENTS, *_COMPLEX])


def _spelt(record: ArrayRecord) -> str:
    return f"{record.dtype}[{','.join(map(str, record.shape))}]"
