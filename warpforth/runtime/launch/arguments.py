"""Checks each argument against its param. Nothing is converted, and nothing has run if this fails."""

import math
import struct
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth import dtypes, limits
from warpforth.errors import ArgumentError
from warpforth.ir import float_mode
from warpforth.ir.nodes import Function, Number
from warpforth.ir.types import Array, Scalar
from warpforth.runtime import arrays
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.devices.cuda import streams
from warpforth.runtime.launch.inference import Reading, Signature, copy_back, refusal
from warpforth.text import quoted

_PACKINGS = {dtypes.I32: "=i", dtypes.I64: "=q", dtypes.F32: "=f", dtypes.F64: "=d"}
_PACKERS = {dtype: struct.Struct(packing).pack for dtype, packing in _PACKINGS.items()}
_pack_f64 = _PACKERS[dtypes.F64]
_pack_address = struct.Struct("=Q").pack
_PLAINLY_FITS_F32 = 1e38


class HostArray(NamedTuple):
    owner: object
    address: int
    size: int  # the bytes that the kernel may reach
    is_written: bool

    @classmethod
    def of(cls, array: NDArray[Any], size: int, *, is_written: bool) -> "HostArray":
        return cls(array, array.ctypes.data, size, is_written)


# A scalar is its bytes, and a device array is those of its address.
Argument = HostArray | bytes


class Arguments(NamedTuple):
    values: list[Argument]
    device_arrays: list[ArrayRecord]
    stream: int | None  # the caller's, or else that of the device arrays
    announcements: list[Callable[[], None]]  # to the libraries that keep track of writes
    is_written_unordered: bool  # an array is written whose library's later work may follow no stream of ours


class _Slot(NamedTuple):
    param: Scalar | Array
    settled: bytes | None = None  # a scalar that the caller has left out
    size: int = 0  # the bytes of an array that the kernel may reach
    is_written: bool = False


Binding = Sequence[_Slot]


class Call:
    """The arguments by the names of their params, with each array described."""

    __slots__ = ("arrays", "given", "homes", "stream")

    def __init__(self, array_params: Sequence[Array], given: Mapping[str, object], stream: object) -> None:
        self.given = given
        self.arrays, self.stream = _describe(array_params, given, stream)
        self.homes = {name: array.device for name, array in self.arrays.items() if array.device != arrays.HOST}

    def key(self, scalars: Sequence[str]) -> Hashable:
        """All that `check` reads of the arrays, and the values of these scalars. None if one of those is mutable.

        A float goes by its bits, since -0.0 equals 0.0 and a NaN equals nothing.
        """
        facts: list[object] = [
            (array.shape, array.dtype, array.is_contiguous, array.why_unwritable, array.address % limits.WIDEST_ACCESS)
            for array in self.arrays.values()
        ]
        for name in scalars:
            if name not in self.given:
                facts.append(None)
            elif isinstance(value := self.given[name], (int, np.integer)):
                facts.append((type(value), value))
            elif isinstance(value, float):
                facts.append(_pack_f64(value))
            elif isinstance(value, np.floating):
                facts.append((type(value), value.tobytes()))
            else:
                return None
        return tuple(facts)

    def check(self, function: Function, signature: Signature, reading: Reading) -> tuple[Binding, dict[str, Number]]:
        """`function` is the variant that `reading` asks for. Also gives the value of each scalar."""
        scalars: dict[str, Number] = dict(reading.dimensions)
        for param in function.params:
            if isinstance(param, Scalar) and param.name in self.given:
                scalars[param.name] = _scalar(param, self.given[param.name])
        slots = []
        for param in function.params:
            if isinstance(param, Scalar):
                # A dimension that is still missing is reported with the first array that has it.
                settled = _PACKERS[param.dtype](scalars.get(param.name, 0))
                slots.append(_Slot(param, None if param.name in self.given else settled))
                continue
            record, is_written = self.arrays[param.name], param in function.written
            signature.check_type(param, record, reading, is_written=is_written)
            _check_layout(param, record, function.alignments[param], is_written=is_written)
            size = signature.length(param, record, scalars, reading) * param.dtype.size
            slots.append(_Slot(param, None, size, is_written))
        return slots, scalars

    def bind(self, binding: Binding) -> Arguments:
        """`binding` is from the check of a call with the same key."""
        values: list[Argument] = []
        device_arrays, announcements, is_written_unordered = [], [], False
        for param, settled, size, is_written in binding:
            if isinstance(param, Scalar):
                values.append(settled or _packed(param, self.given[param.name]))
                continue
            record = self.arrays[param.name]
            if record.device == arrays.HOST:
                values.append(HostArray(record.owner, record.address, size, is_written))
            else:
                device_arrays.append(record)
                values.append(_pack_address(record.address))
                if record.ignores_stream and is_written:
                    is_written_unordered = True
            if is_written and record.announce_write:
                announcements.append(record.announce_write)
        return Arguments(values, device_arrays, self.stream, announcements, is_written_unordered)


def check_timeout(timeout: Any) -> None:
    if timeout is None:
        return
    is_number = isinstance(timeout, (int, float, np.integer, np.floating)) and not isinstance(timeout, bool)
    if not (is_number and 0 < timeout <= sys.float_info.max):
        raise ArgumentError(f"the timeout is a finite number of seconds above 0, not {quoted(repr(timeout))}")


def _describe(
    params: Sequence[Array], given: Mapping[str, object], stream: object
) -> tuple[dict[str, ArrayRecord], int | None]:
    """Each array's record by its param's name, in their order, and the launch's stream."""
    handle = None if stream is None else streams.handle_of(stream)
    records: dict[str, Any] = {}
    try:
        for param in params:
            records[param.name] = arrays.describe_own(given[param.name])
        if None in records.values():  # only other libraries' arrays care in which order they are asked
            params = sorted(params, key=lambda param: arrays.stream_precedence(given[param.name]))
        for param in params:
            if (record := records[param.name]) is None:
                record = records[param.name] = _describe_other(param, given[param.name], handle)
            handle = handle or record.stream
    except arrays.UnusableArrayError as error:
        raise refusal(param, str(error)) from error.__cause__
    return records, handle


def _describe_other(param: Array, value: object, stream: int | None) -> ArrayRecord:
    if (record := arrays.describe_other(value, stream)) is None:
        advice = f"pass an array of {param.dtype.numpy_name}, such as NumPy's, PyTorch's or CuPy's"
        raise refusal(param, f"was given {_described(value)}: {advice}")
    return record


def _check_layout(param: Array, array: ArrayRecord, alignment: int, *, is_written: bool) -> None:
    if not array.is_contiguous:
        advice = f"pass a copy from `ascontiguousarray` or a tensor's `contiguous`{copy_back(is_written)}"
        raise refusal(param, f"the array is not contiguous in row-major order: {advice}")
    if array.address % alignment and array.length:
        why = ", which the kernel's widest access to it needs" * (alignment > param.dtype.size)
        raise refusal(
            param, f"the array's address is not a multiple of {alignment}{why}: pass a copy{copy_back(is_written)}"
        )
    if is_written and array.why_unwritable:
        raise refusal(param, f"{array.why_unwritable}, and the kernel writes to it")


def _packed(param: Scalar, value: Any) -> bytes:
    if param.dtype.is_float:
        if param.dtype == dtypes.F32 and not float_mode.is_default():
            with float_mode.default_float_mode():
                return _PACKERS[param.dtype](_scalar(param, value))
        is_plain = type(value) is float and abs(value) < _PLAINLY_FITS_F32
    else:
        is_plain = type(value) is int and 0 <= value <= limits.DIMENSION
    return _PACKERS[param.dtype](value if is_plain else _scalar(param, value))


def _scalar(param: Scalar, value: object) -> int | float:
    def refuse(reason: str) -> ArgumentError:
        return ArgumentError(f"{quoted(param.name)} is a scalar {param.dtype}, but {reason}")

    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    is_float = isinstance(value, (float, np.floating)) or type(value).__name__ == dtypes.BF16.numpy_name
    if is_float and param.dtype.is_float:
        real = float(value)  # type: ignore[arg-type]
        if param.dtype == dtypes.F32 and math.isfinite(real) and math.isinf(dtypes.to_f32(real)):
            raise refuse(f"was given {real}, which is too large for it")
        return dtypes.to_f32(real) if param.dtype == dtypes.F32 else real
    if not isinstance(value, (int, np.integer)) or isinstance(value, (bool, np.timedelta64)):
        raise refuse(f"was given {_described(value)}")
    number = int(value)
    if param.dtype.is_float:
        if number.bit_length() > 1023 or (dtypes.to_f32 if param.dtype == dtypes.F32 else float)(number) != number:
            raise refuse("was given an integer that it cannot hold exactly")
        return float(number)
    if param.is_dimension and not 0 <= number <= limits.DIMENSION:
        raise refuse("it is also a dimension, and so runs from 0 to 2^31-1")
    if number not in param.dtype.integers:
        bits = 8 * param.dtype.size - 1
        raise refuse(f"was given an integer outside -2^{bits} to 2^{bits}-1")
    return number


def _described(value: object) -> str:
    if isinstance(value, np.ndarray):
        return "an array"
    name = type(value).__name__
    return f"the {name} {value}" if isinstance(value, (float, bool, np.generic)) else f"a value of type {name}"
