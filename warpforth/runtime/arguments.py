"""Checks each argument against its param. Nothing is converted, and nothing has run if this fails."""

import struct
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth.dtypes import CELL_MAX, CELL_MIN, DType
from warpforth.errors import ArgumentError
from warpforth.frontend.problems import count
from warpforth.frontend.source import quoted
from warpforth.ir.nodes import Function
from warpforth.ir.types import Array, Scalar
from warpforth.runtime import arrays
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.cuda import streams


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
    scalars: dict[str, int | float]
    device_arrays: dict[str, ArrayRecord]
    stream: int | None  # the caller's, or else that of the device arrays


def bind(function: Function, given: Sequence[object], stream: object = None) -> Arguments:
    pairs = list(zip(function.params, given, strict=True))
    records, handle = _describe([(param, value) for param, value in pairs if isinstance(param, Array)], stream)
    bound = Arguments([], {}, {}, handle)
    for param, value in pairs:
        if isinstance(param, Array):
            record, is_written = records[param.name], param in function.written
            _check_layout(param, record, is_written=is_written)
            _check_length(param, record)
            if record.device == arrays.HOST:
                bound.values.append(HostArray(record.owner, record.address, param.size, is_written))
            else:
                bound.device_arrays[param.name] = record
                bound.values.append(struct.pack("=Q", record.address))
        else:
            number = bound.scalars[param.name] = _scalar(param, value)
            bound.values.append(struct.pack("=d" if param.dtype.is_float else "=q", number))
    return bound


def check_timeout(timeout: Any) -> None:
    is_number = isinstance(timeout, (int, float, np.integer, np.floating)) and not isinstance(timeout, bool)
    if timeout is not None and not (is_number and 0 < timeout <= sys.float_info.max):
        raise ArgumentError(f"the timeout is a finite number of seconds above 0, not {quoted(repr(timeout))}")


def _describe(given: Sequence[tuple[Array, object]], stream: object) -> tuple[dict[str, ArrayRecord], int | None]:
    """Each array's record by its param's name, and the launch's stream."""
    records, handle = {}, None if stream is None else streams.handle_of(stream)
    for param, value in sorted(given, key=lambda pair: arrays.stream_precedence(pair[1])):
        try:
            record = arrays.describe(value, handle)
        except arrays.UnusableArrayError as error:
            raise _refusal(param, str(error)) from error.__cause__
        if record is None:
            advice = f"pass an array of {param.dtype.numpy_name}, such as NumPy's, PyTorch's or CuPy's"
            raise _refusal(param, f"was given {_described(value)}: {advice}")
        records[param.name], handle = record, handle or record.stream
    return records, handle


def _check_layout(param: Array, array: ArrayRecord, *, is_written: bool) -> None:
    if array.dtype != param.dtype:
        held = array.dtype.numpy_name if isinstance(array.dtype, DType) else array.dtype
        raise _refusal(param, f"the array holds {held}: convert it to {param.dtype.numpy_name}")
    if not array.is_contiguous:
        advice = "see `ascontiguousarray`, or a tensor's `contiguous`"
        raise _refusal(param, f"the array is not contiguous in row-major order: {advice}")
    if array.address % param.dtype.size and array.length:
        raise _refusal(param, f"the array's address is not a multiple of {param.dtype.size}: pass a copy")
    if is_written and array.why_unwritable:
        raise _refusal(param, f"{array.why_unwritable}, and the kernel writes to it")


def _check_length(param: Array, array: ArrayRecord) -> None:
    if array.length < param.length:
        raise _refusal(param, f"the array has only {count(array.length, 'element')}")


def _refusal(param: Array, reason: str) -> ArgumentError:
    return ArgumentError(f"{quoted(param.name)} is {param.dtype}[{param.length}], but {reason}")


def _scalar(param: Scalar, value: object) -> int | float:
    def refuse(reason: str) -> ArgumentError:
        return ArgumentError(f"{quoted(param.name)} is a scalar {param.dtype}, but {reason}")

    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, (float, np.floating)) and param.dtype.is_float:
        return float(value)
    if not isinstance(value, (int, np.integer)) or isinstance(value, (bool, np.timedelta64)):
        raise refuse(f"was given {_described(value)}")
    number = int(value)
    if param.dtype.is_float:
        if number.bit_length() > 1023 or float(number) != number:
            raise refuse("was given an integer that it cannot hold exactly")
        return float(number)
    if not CELL_MIN <= number <= CELL_MAX:
        raise refuse("was given an integer outside -2^63 to 2^63-1")
    return number


def _described(value: object) -> str:
    if isinstance(value, np.ndarray):
        return "an array"
    name = type(value).__name__
    return f"the {name} {value}" if isinstance(value, (float, bool, np.generic)) else f"a value of type {name}"
