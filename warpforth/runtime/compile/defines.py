"""A caller's overrides of constants, types and hooks, as the Forth text that the front end takes."""

import math
import numbers
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal

from warpforth import dtypes, limits
from warpforth.errors import ArgumentError
from warpforth.frontend.syntax.literals import could_be_a_tie
from warpforth.runtime.views.view import type_name
from warpforth.text import quoted

_BY_NUMPY_NAME = {dtype.numpy_name: dtype.name for dtype in dtypes.ELEMENTS.values()}


def as_text(defines: object) -> dict[str, str]:
    """Checks a caller's `defines`, and writes each value as Forth."""
    if defines is None:
        return {}
    if not isinstance(defines, Mapping) or not all(isinstance(name, str) for name in defines):
        raise ArgumentError('`defines` is a dict by name, such as {"TILE": 32}')
    spellings: dict[str, str] = {}
    for name in defines:
        if spellings.setdefault(name.casefold(), name) != name:
            raise ArgumentError(f"{quoted(name)} is defined twice: names ignore case")
    return {name: _value_as_text(name, value) for name, value in defines.items()}


def from_assignments(texts: Iterable[str]) -> dict[str, str]:
    """Reads the `NAME=VALUE` of each `-D` option."""
    defines: dict[str, str] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise ArgumentError(f"{text!r} is not NAME=VALUE")
        if name.strip().casefold() in map(str.casefold, defines):
            raise ArgumentError(f"{name.strip()!r} is given twice")
        defines[name.strip()] = value
    return defines


def _value_as_text(name: str, value: object) -> str:
    if isinstance(value, str):
        if len(value) > limits.DEFINE_CHARACTERS:
            raise ArgumentError(f"the value for {quoted(name)} is longer than {limits.DEFINE_CHARACTERS:,} characters")
        return value
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, numbers.Integral):
        if int(value).bit_length() > 64:
            raise ArgumentError(f"the value for {quoted(name)} does not fit in a cell")
        return str(int(value))
    if isinstance(value, numbers.Real):
        try:
            return _float_as_text(float(value))
        except OverflowError:
            raise ArgumentError(f"the value for {quoted(name)} does not fit in a cell") from None
    if not isinstance(value, Collection) and (dtype := _BY_NUMPY_NAME.get(type_name(value))):
        return dtype
    kinds = "a number, Forth text or an element type"
    # What a collection holds may be too large to print.
    given = type(value).__name__ if isinstance(value, Collection) else quoted(repr(value))
    raise ArgumentError(f"the value for {quoted(name)} is {kinds}, not {given}")


def _float_as_text(real: float) -> str:
    if not math.isfinite(real):
        return {math.inf: "FINF", -math.inf: "FINF FNEG"}.get(real, "FINF FINF F-")
    # The shortest spelling of a tie between two f32s lies to one side of it.
    is_tie = could_be_a_tie(real) and dtypes.to_f32(real) != real
    return f"{Decimal.from_float(real):e}" if is_tie else repr(real)
