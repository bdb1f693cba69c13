"""Checks each argument against its param. Nothing is converted, and nothing has run if this fails."""

import math
import struct
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth import dtypes, limits
from warpforth.errors import ArgumentError
from warpforth.frontend.source import quoted
from warpforth.ir.nodes import Function
from warpforth.ir.types import Array, Scalar
from warpforth.runtime import arrays
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.cuda import streams
from warpforth.runtime.signature import Reading, Signature, refusal

_PACKINGS = {dtypes.I32: "=i", dtypes.I64: "=q", dtypes.F32: "=f", dtypes.F64: "=d"}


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


class Call:
    """The arguments by the names of their params, with each array described."""

    def __init__(self, params: Sequence[Scalar | Array], given: Mapping[str, object], stream: object) -> None:
        self._given = given
        pairs = [(param, given[param.name]) for param in params if isinstance(param, Array)]
        records, self._stream = _describe(pairs, stream)
        self.arrays = {param.name: records[param.name] for param, _ in pairs}

    def bind(self, function: Function, signature: Signature, reading: Reading) -> Arguments:
        """`function` is the variant that `reading` asks for."""
        scalars: dict[str, int | float] = dict(reading.dimensions)
        for param in function.params:
            if isinstance(param, Scalar) and param.name in self._given:
                scalars[param.name] = _scalar(param, self._given[param.name])
        bound = Arguments([], scalars, {}, self._stream)
        for param in function.params:
            if isinstance(param, Scalar):
                # A dimension that is still missing is reported with the first array that has it.
                bound.values.append(struct.pack(_PACKINGS[param.dtype], scalars.get(param.name, 0)))
                continue
            record, is_written = self.arrays[param.name], param in function.written
            signature.check_type(param, record, reading)
            _check_layout(param, record, function.alignments[param], is_written=is_written)
            size = signature.length(param, record, scalars, reading) * param.dtype.size
            if record.device == arrays.HOST:
                bound.values.append(HostArray(record.owner, record.address, size, is_written))
            else:
                bound.device_arrays[param.name] = record
                bound.values.append(struct.pack("=Q", record.address))
        for param in function.params:
            if param in function.written and (announce := self.arrays[param.name].announce_write):
                announce()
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
            raise refusal(param, str(error)) from error.__cause__
        if record is None:
            advice = f"pass an array of {param.dtype.numpy_name}, such as NumPy's, PyTorch's or CuPy's"
            raise refusal(param, f"was given {_described(value)}: {advice}")
        records[param.name], handle = record, handle or record.stream
    return records, handle


def _check_layout(param: Array, array: ArrayRecord, alignment: int, *, is_written: bool) -> None:
    if not array.is_contiguous:
        advice = "see `ascontiguousarray`, or a tensor's `contiguous`"
        raise refusal(param, f"the array is not contiguous in row-major order: {advice}")
    if array.address % alignment and array.length:
        why = ", which the kernel's widest access to it needs" * (alignment > param.dtype.size)
        raise refusal(param, f"the array's address is not a multiple of {alignment}{why}: pass a copy")
    if is_written and array.why_unwritable:
        raise refusal(param, f"{array.why_unwritable}, and the kernel writes to it")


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
