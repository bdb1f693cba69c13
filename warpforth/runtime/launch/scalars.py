"""Checks a caller's numbers against scalar params."""

import math
import struct
from typing import Any, NamedTuple

import numpy as np

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.ir.float_mode import default_float_mode
from warpforth.ir.types import Scalar
from warpforth.text import quoted

_PLAINLY_FITS_F32 = 1e38
_OTHER_FLOATS = {dtype.numpy_name for dtype in dtypes.FROM_ML_DTYPES}


class PlainRange(NamedTuple):
    """The values that a param takes as they are, with no more checking."""

    type: Any
    least: float
    most: float

    @classmethod
    def of(cls, param: Scalar) -> "PlainRange":
        if param.dtype == dtypes.BOOL:
            return cls(bool, False, True)
        if not param.dtype.is_float:
            return cls(int, param.dtype.integers[0], param.dtype.integers[-1])
        most = _PLAINLY_FITS_F32 if param.dtype == dtypes.F32 else math.inf
        return cls(float, -most, most)


def key_of(value: Any) -> object:
    """A scalar's part in a plan's key. A float goes by its bits, since -0.0 equals 0.0 and a NaN equals nothing."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.generic):
        return type(value), value.tobytes()
    if isinstance(value, float):
        return struct.pack("=d", value)
    return type(value), value if isinstance(value, int) else None  # no plan is made for any other value


def checked(param: Scalar, value: object) -> int | float:
    """The number that a param gets for a caller's value, which for an f32 is rounded."""

    def refuse(reason: str) -> ArgumentError:
        return ArgumentError(f"{quoted(param.name)} is a scalar {param.dtype}, but {reason}")

    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    is_float = isinstance(value, (float, np.floating)) or type(value).__name__ in _OTHER_FLOATS
    if is_float and param.dtype.is_float:
        with default_float_mode():
            real = float(value)  # type: ignore[arg-type]
            rounded = dtypes.to_f32(real) if param.dtype == dtypes.F32 else real
        if math.isfinite(real) and math.isinf(rounded):
            raise refuse(f"was given {real}, which is too large for it")
        return rounded
    refused = (np.timedelta64, bool, np.bool_) if param.dtype.is_float else np.timedelta64
    if not isinstance(value, (int, np.integer, np.bool_)) or isinstance(value, refused):
        raise refuse(f"was given {described(value)}")
    number = int(value)
    if param.dtype.is_float:
        if number.bit_length() > 1023 or (dtypes.to_f32 if param.dtype == dtypes.F32 else float)(number) != number:
            raise refuse("was given an integer that it cannot hold exactly")
        return float(number)
    if param.is_dimension and not 0 <= number <= limits.DIMENSION:
        raise refuse("it is also a dimension, and so runs from 0 to 2^31-1")
    if number not in param.dtype.integers:
        raise refuse(f"was given an integer {_outside(param.dtype)}")
    return number


def _outside(dtype: DType) -> str:
    if dtype == dtypes.BOOL:
        return "other than 0 or 1"
    bits = dtype.integers[-1].bit_length()
    return f"outside {0 if dtype.is_unsigned else f'-2^{bits}'} to 2^{bits}-1"


def described(value: object) -> str:
    """A wrong argument, as a message calls it."""
    if isinstance(value, np.ndarray):
        return "an array"
    name = type(value).__name__
    return f"the {name} {value}" if isinstance(value, (float, bool, np.generic)) else f"a value of type {name}"
