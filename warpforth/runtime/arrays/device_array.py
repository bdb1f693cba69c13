"""WarpForth's own array: memory on the CPU or a GPU, with a shape, strides and a type, and no arithmetic."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Iterator, Mapping, Sequence, Set
from types import EllipsisType
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from warpforth import dtypes
from warpforth.errors import ArgumentError
from warpforth.runtime import devices, recording
from warpforth.runtime.arrays import copying, element_types, filling, lending, sharing, slicing
from warpforth.runtime.arrays.slicing import type_and_shape
from warpforth.runtime.describing import HasView, NotAnArrayError, ViewSource, describe
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.devices.base import Device
from warpforth.runtime.views import dlpack, layouts, ndarrays, structured
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.runtime.views.unwritten import WriteRecord
from warpforth.runtime.views.view import HOST, ONLY_A_COPY, ArrayView, UnusableArrayError
from warpforth.text import quoted

_READ_ONLY_IS_IGNORED = "is read-only, which a borrower such as PyTorch may ignore"
_MOST_DIMENSIONS = 64  # NumPy's limit

_Index = SupportsIndex | slice | EllipsisType | None


class DeviceArray(HasView):
    """Made by `to_device`, `empty`, `zeros` and `ops`. Kernels use it in place, and other libraries borrow it."""

    __slots__ = ("__weakref__", "_device")
    __module__ = "warpforth"

    def __init__(self, view: ArrayView, device: Device | None = None, shared: ViewSource | None = None) -> None:
        if not isinstance(view, ArrayView) or device is None:
            raise ArgumentError("a DeviceArray is made by `to_device`, `empty` or `zeros`")
        if type(view.owner) is WriteRecord:
            view.announce_write = view.owner.announcer(view)
        self._view = view
        self._device = device
        self._shared = shared

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_type(self._view.dtype)

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._view.device

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._view.length

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes, as NumPy's."""
        return ndarrays.strides_of(self._view)

    @property
    def T(self) -> DeviceArray:
        """A view with the axes in reverse order."""
        return self.transpose()

    @property
    def real(self) -> DeviceArray:
        """A view of the real parts of a complex array. Any other array is its own real part."""
        return self._with(slicing.part_of(self._view, is_imaginary=False)) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> DeviceArray:
        """A view of the imaginary parts of a complex array."""
        if self.dtype.kind != "c":
            raise AttributeError(f"the array is {type_and_shape(self._view)}, and only a complex one has `imag`")
        return self._with(slicing.part_of(self._view, is_imaginary=True))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no dimensions has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a DeviceArray has no truth value: read it with `numpy()`, or use its `size`")

    def __eq__(self, other: object) -> bool:
        """Refuses to compare: going by identity, `token[0] == 2` would be false whatever the array held."""
        if other is not self and isinstance(other, (numbers.Number, DeviceArray)):
            raise TypeError("a DeviceArray does not compare its values: read them with `numpy()`")
        return other is self or NotImplemented

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        """Shows the type, shape and device. Reading the values would wait."""
        note = ", read-only" if self._view.why_unwritable else ""
        return f"<DeviceArray {type_and_shape(self._view)} on {self.device}{note}>"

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
            raise ndarrays.no_room(self.nbytes) from None
        copying.copy(ndarrays.view_of(result), _describe("numpy", self))
        return result

    def copy_from(self, array: object) -> None:
        """Overwrites it with an array of its shape and type, after earlier kernels and before later ones."""
        target, source = _describe("copy_from", self), _describe("copy_from", array)
        if (source.shape, source.dtype) != (target.shape, target.dtype):
            raise ArgumentError(
                f"copy_from: the array is {type_and_shape(target)}, but was given {type_and_shape(source)}"
            )
        if target.why_unwritable:
            raise ArgumentError(f"copy_from: {target.why_unwritable}")
        copying.copy(target, source)

    def fill(self, value: object) -> None:
        """Gives every element a value, after earlier kernels. A record's is a tuple, or one number for all fields."""
        from warpforth.runtime.arrays.fill_values import runs_of

        target = _describe("fill", self)
        if target.why_unwritable:
            raise ArgumentError(f"fill: {target.why_unwritable}")
        if isinstance(value, np.ndarray) and not value.ndim and recording.is_recording():
            raise ArgumentError(
                "fill: the value is given as an array inside `record`, and a replay would not read it again: "
                "pass a number, or use `copy_from`"
            )
        filling.fill(target, runs_of(value, self.dtype), self._device)

    def view(self, dtype: object) -> DeviceArray:
        """The same memory as another type, by NumPy's rules: a type of another size changes the last extent."""
        return self._with(slicing.retyped(self._view, element_types.named("view", dtype)))

    def reshape(self, *shape: SupportsIndex | Sequence[SupportsIndex]) -> DeviceArray:
        """A view. One extent may be -1, for whatever is left."""
        asked = _extents("reshape", shape[0] if len(shape) == 1 else shape, least=-1)
        extents = asked
        if asked.count(-1) == 1 and (known := -math.prod(asked)):
            extents = tuple(self.size // known if extent == -1 else extent for extent in asked)
        if -1 in extents or math.prod(extents) != self.size:
            raise ArgumentError(
                f"reshape: the array is {type_and_shape(self._view)}, which cannot take the shape {asked}"
            )
        if self._view.is_contiguous:
            return self._with(self._view.replace(shape=extents))
        if (strides := layouts.reshaped(self.shape, self.strides, extents)) is None:
            found = f"the array is {type_and_shape(self._view)} with the strides {self.strides}"
            raise ArgumentError(f"reshape: {found}, so no view of it has the shape {asked}: copy it with `to_device`")
        return self._with(slicing.restrided(self._view, extents, strides))

    def transpose(self, *axes: SupportsIndex | Sequence[SupportsIndex] | None) -> DeviceArray:
        """A view with the axes in this order, or in reverse order if none is given."""
        is_whole = len(axes) == 1 and (axes[0] is None or np.iterable(axes[0]))
        return self._with(slicing.transposed(self._view, axes[0] if is_whole else axes or None))

    def __getitem__(self, index: _Index | tuple[_Index, ...] | str) -> DeviceArray:
        """A view, by NumPy's rules for integers, slices, `...` and `None`, or for the name of a field."""
        if isinstance(index, str):
            return self._with(slicing.field_of(self._view, index))
        return self._with(slicing.indexed(self._view, index))

    def __iter__(self) -> Iterator[DeviceArray]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[object, ...]:
        """Pickles and copies it by value: an address means nothing without its owner."""
        return to_device, (self.numpy(), self.device)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray becomes NumPy's only by a copy; on the CPU, `from_dlpack` shares it")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device.dlpack_device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if self.dtype.names:
            raise BufferError("DLPack has no structured types: lend one field, or the bytes by `view('u8')`")
        moves = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if moves and tuple(dl_device or ()) != (dlpack.CPU, 0):
            raise BufferError(f"the array is on {self.device}, and cannot be lent on the DLPack device {dl_device}")
        device = devices.choose(HOST) if moves else self._device
        _check_stream(stream, device)
        view = _describe("__dlpack__", self)
        is_aligned = not view.length or not math.gcd(view.address, *view.strides or ()) % self.dtype.itemsize
        if not (is_aligned or copy or moves):  # a copy that was not asked for would lose writes
            raise BufferError(f"the array's elements are not {self.dtype.itemsize}-byte aligned: lend a copy")
        needs_copy = moves or bool(view.why_unwritable)
        if needs_copy and copy is False:
            reason = f"is on {self.device}" if moves else _READ_ONLY_IS_IGNORED
            raise BufferError(f"the array {reason}, so only a copy can be lent")
        if is_copy := bool(needs_copy or copy):
            # A copy that was not asked for stays read-only, so that a write to it is not lost in silence.
            view = _copy_of(view, device)._view.replace(why_unwritable=None if copy else view.why_unwritable)
        device.lend(view)
        if stream != dlpack.UNORDERED:
            device.order(view.stream, stream)
        elif is_copy:  # the consumer cannot know of a copy that we have queued, even if it does its own ordering
            device.wait()
        is_versioned = lending.can_be_versioned(max_version)
        return lending.capsule_of(view, device.dlpack_device, self.dtype, is_versioned=is_versioned, is_copy=is_copy)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._device.dlpack_device[0] != dlpack.CUDA:
            raise AttributeError("an array on the CPU has no `__cuda_array_interface__`")
        if (spelling := lending.interface_type(self.dtype)) is None:
            raise AttributeError(f"`__cuda_array_interface__` cannot spell {self.dtype}: use DLPack")
        if self._view.why_unwritable:
            raise AttributeError(f"the array {_READ_ONLY_IS_IGNORED}, so it has no interface: DLPack lends a copy")
        self._device.lend(view := _describe("__cuda_array_interface__", self))
        data = view.address if self.size else 0, False
        layout = {"shape": self.shape, **spelling, "strides": view.strides}
        return {"version": 3, "data": data, "stream": view.stream, **layout}

    def _with(self, view: ArrayView) -> DeviceArray:
        """An array on the same memory."""
        return DeviceArray(view, self._device, self._shared)


def empty(
    shape: SupportsIndex | Sequence[SupportsIndex], dtype: object = "f32", device: DeviceName = None
) -> DeviceArray:
    """A new array, whose values are undefined. `device` is as for `launch`."""
    extents, element = _extents("empty", shape, least=0), element_types.named("empty", dtype)
    chosen = devices.choose(device)
    view = chosen.allocate(extents, element, is_sparse=True)
    if view.device == HOST:  # which the sanitizer can take
        view.owner = WriteRecord(view)
    return DeviceArray(view, chosen)


def zeros(
    shape: SupportsIndex | Sequence[SupportsIndex], dtype: object = "f32", device: DeviceName = None
) -> DeviceArray:
    """A new array of zeros. A recording or a CUDA graph that makes one zeroes it again in each replay."""
    extents, element = _extents("zeros", shape, least=0), element_types.named("zeros", dtype)
    chosen = devices.choose(device)
    if recording.is_recording() or (view := chosen.allocate_zeros(extents, element)) is None:
        view = chosen.allocate(extents, element)
        filling.fill(view.replace(shape=(ndarrays.byte_size(view),), dtype=dtypes.U8), [(0, b"\0")], chosen)
    return DeviceArray(view, chosen)


def to_device(array: object, device: DeviceName = None, *, copy: bool | None = True) -> DeviceArray:
    """A copy of any array. With `copy=None` its memory is shared if it can be, and with `False` it must be."""
    if not isinstance(copy, (bool, np.bool_, type(None))):
        raise ArgumentError(f"to_device: `copy` is True, False or None, not {quoted(repr(copy))}")
    source = _describe("to_device", array)
    # An array on a GPU stays there unless the name rules that GPU out.
    stays = source.device != HOST and devices.check_name(device) in (devices.AUTO, source.device.partition(":")[0])
    chosen = devices.choose(source.device if stays else device)
    if copy:
        return _copy_of(source, chosen)
    if obstacle := _why_unshareable(source, chosen):
        if copy is None:
            return _copy_of(source, chosen)
        raise ArgumentError(f"to_device: `copy` is False, but the array {obstacle}")
    if isinstance(array, DeviceArray):
        return array._with(array._view)
    view, shared = sharing.share(array, source, chosen)
    return DeviceArray(view, chosen, shared)


def _copy_of(source: ArrayView, device: Device) -> DeviceArray:
    view = device.allocate(source.shape, source.dtype, beside=[source])
    copying.copy(view, source)
    return DeviceArray(view, device)


def _describe(caller: str, array: object) -> ArrayView:
    try:
        view = describe(array)
    except NotAnArrayError:
        given = quoted(type(array).__name__)
        raise ArgumentError(f"{caller}: it takes an array, such as NumPy's, and not {given}") from None
    except UnusableArrayError as error:
        raise ArgumentError(f"{caller}: {error}") from error.__cause__
    if not element_types.is_held(view.dtype):
        raise ArgumentError(f"{caller}: the array holds {view.dtype}, but the types are {element_types.NAMES}")
    return view


def _why_unshareable(source: ArrayView, device: Device) -> str | None:
    if source.device not in (device.label, device.label.partition(":")[0]):
        return f"is on {source.device}, and not on {device.label}"
    if source.why_unwritable == ONLY_A_COPY:
        return "is lent by its library only as a copy"
    if not source.is_contiguous:
        return "is not contiguous in row-major order"
    dtype = numpy_type(source.dtype)
    if source.length and source.address % (size := structured.alignment_of(dtype) if dtype.names else dtype.itemsize):
        return f"does not start at a multiple of {size} bytes"
    return None


def _check_stream(stream: object, device: Device) -> None:
    if stream is None:
        return
    if not device.has_streams:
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
