"""Checks each argument against its param. Nothing is converted, and nothing has run if this fails."""

import struct
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth.dtypes import CELL_MAX, CELL_MIN
from warpforth.errors import ArgumentError
from warpforth.frontend.problems import count
from warpforth.frontend.source import quoted
from warpforth.ir.nodes import Function
from warpforth.ir.types import Array, Scalar


class HostArray(NamedTuple):
    owner: NDArray[Any]
    address: int
    size: int  # the bytes that the kernel may reach
    is_written: bool

    @classmethod
    def of(cls, array: NDArray[Any], size: int, *, is_written: bool) -> "HostArray":
        return cls(array, array.ctypes.data, size, is_written)


# A scalar is its bytes.
Argument = HostArray | bytes


class Arguments(NamedTuple):
    values: list[Argument]
    scalars: dict[str, int | float]


def bind(function: Function, given: Sequence[object]) -> Arguments:
    bound = Arguments([], {})
    for param, value in zip(function.params, given, strict=True):
        if isinstance(param, Array):
            bound.values.append(_array(param, value, is_written=param in function.written))
        else:
            number = bound.scalars[param.name] = _scalar(param, value)
            bound.values.append(struct.pack("=d" if param.dtype.is_float else "=q", number))
    return bound


def check_timeout(timeout: Any) -> None:
    is_number = isinstance(timeout, (int, float, np.integer, np.floating)) and not isinstance(timeout, bool)
    if timeout is not None and not (is_number and 0 < timeout <= sys.float_info.max):
        raise ArgumentError(f"the timeout is a finite number of seconds above 0, not {quoted(repr(timeout))}")


def _array(param: Array, value: object, *, is_written: bool) -> HostArray:
    def refuse(reason: str) -> ArgumentError:
        return ArgumentError(f"{quoted(param.name)} is {param.dtype}[{param.length}], but {reason}")

    wanted = param.dtype.numpy_name
    if not isinstance(value, np.ndarray):
        raise refuse(f"was given {_described(value)}: pass a NumPy array of {wanted}")
    if value.dtype != wanted:
        raise refuse(f"the array holds {value.dtype}: pass an array of {wanted}, as `astype('{wanted}')` makes")
    if value.size < param.length:
        raise refuse(f"the array has only {count(value.size, 'element')}")
    flags = value.flags
    if not flags.c_contiguous:
        raise refuse("the array is not contiguous in row-major order: see `numpy.ascontiguousarray`")
    if not flags.aligned:
        raise refuse(f"the array's address is not a multiple of {param.dtype.size}: pass a copy")
    if is_written and not flags.writeable:
        raise refuse("the array is read-only, and the kernel writes to it")
    return HostArray.of(value, param.size, is_written=is_written)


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
