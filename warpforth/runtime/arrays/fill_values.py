"""Turns the value that an array is filled with into the bytes of one element."""

import cmath
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.ir.float_mode import default_float_mode
from warpforth.runtime.launch.scalars import described
from warpforth.runtime.views.ndarrays import element_of
from warpforth.runtime.views.structured import members_of
from warpforth.text import count, quoted

_SEQUENCES = (tuple, list, np.ndarray)


def runs_of(value: object, dtype: np.dtype[Any]) -> list[tuple[int, bytes]]:
    """The offset and the bytes of each unbroken part of an element. The gaps between fields may be another's data."""
    runs: list[tuple[int, bytearray]] = []
    with default_float_mode():
        for offset, data in _parts(value, dtype, (), 0, ""):
            if runs and runs[-1][0] + len(runs[-1][1]) == offset:
                runs[-1][1].extend(data)
            elif data:
                runs.append((offset, bytearray(data)))
    return [(offset, bytes(data)) for offset, data in runs]


def _parts(
    value: Any, dtype: np.dtype[Any], shape: tuple[int, ...], offset: int, path: str
) -> Iterator[tuple[int, bytes]]:
    """One number stands for every field and for every element of a field, as in NumPy."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if shape:
        is_one = not isinstance(value, _SEQUENCES) or (bool(dtype.names) and isinstance(value, tuple))
        if not is_one and len(value) != shape[0]:
            raise _refusal(path, f"has {count(shape[0], 'element')}, and was given {len(value)}")
        step = np.dtype((dtype, shape[1:])).itemsize
        for index in range(shape[0]):
            yield from _parts(value if is_one else value[index], dtype, shape[1:], offset + index * step, path)
    elif dtype.names:
        members = members_of(dtype)
        is_record = isinstance(value, tuple) or (isinstance(value, np.void) and bool(value.dtype.names))
        if is_record and len(value) != len(members):
            raise _refusal(path, f"has {count(len(members), 'field')}, and was given {count(len(value), 'value')}")
        for position, (name, base, extents, start) in enumerate(members):
            inner = f"{path}.{name}" if path else name
            yield from _parts(value[position] if is_record else value, base, extents, offset + start, inner)
    else:
        yield offset, _converted(value, dtype, path)


def _converted(value: Any, dtype: np.dtype[Any], path: str) -> bytes:
    """A float is rounded, but no other part of a number may be lost."""
    element = element_of(dtype.newbyteorder("=") if not dtype.isnative else dtype)

    def refuse(reason: str) -> ArgumentError:
        return _refusal(path, f"holds {element}, and {reason}")

    if not isinstance(element, DType) and dtype.kind != "c":
        raise refuse("only numbers can be filled in")
    is_scalar = isinstance(value, np.generic) and isinstance(element_of(value.dtype), DType)
    number: Any = value.item() if is_scalar else value
    if not issubclass(type(number), numbers.Complex) or isinstance(value, np.timedelta64):
        advice = ": `copy_from` takes an array" if hasattr(value, "shape") and not path else ""
        raise refuse(f"was given {described(value)}, which is not a number{advice}")
    if dtype.kind != "c" and not isinstance(number, numbers.Real):
        raise refuse(f"was given the complex number {number}")
    if isinstance(element, DType) and not element.is_float and element != dtypes.BOOL:
        if not element.integers[0] <= number <= element.integers[-1]:
            raise refuse(f"{_shown(number)} is not from {element.integers[0]} to {element.integers[-1]}")
        if int(number) != number:
            raise refuse(f"{number} is not a whole number")
        return np.array(int(number), dtype).tobytes()
    try:
        wide = complex(number)
    except OverflowError:
        raise refuse(f"{_shown(number)} is too large for it") from None
    with np.errstate(all="ignore"):
        converted = np.array(wide if dtype.kind == "c" else wide.real).astype(dtype)
    rounded = complex(converted.item())
    for before, after in ((wide.real, rounded.real), (wide.imag, rounded.imag)):
        if element != dtypes.BOOL and not (cmath.isfinite(after) or cmath.isnan(before) or after == before):
            raise refuse(f"{_shown(number)} is too large for it")
    return converted.tobytes()


def _shown(number: Any) -> str:
    """Python refuses to print a very long integer."""
    return "the number" if isinstance(number, int) and abs(number) > 10**40 else str(number)


def _refusal(path: str, reason: str) -> ArgumentError:
    return ArgumentError(f"fill: the {f'field {quoted(path)}' if path else 'array'} {reason}")
