"""Writes an array's integers in another notation than decimal."""

import re

from warpforth.dtypes import DType
from warpforth.frontend.header import strings

_WITH_A_BASE = re.compile(r"(?P<sign>[+-]?)(?P<prefix>\$|0x|%)(?P<late_sign>-?)(?P<digits>\w+)", re.IGNORECASE)


def in_hex(value: int, dtype: DType) -> str:
    """An element's bits, with two digits for each byte. `input` and `--set` read that back as the same value."""
    return f"0x{dtype.bits_of(value):0{2 * dtype.size}x}"


def as_written(value: int | float, dtype: DType, example: str) -> int | float | str:
    """An element in the notation of the sample value `example`, or the number itself if that is decimal."""
    if isinstance(value, float):
        return value
    if example.isalpha():
        return "true" if value else "false"
    if strings.is_string(example):
        return strings.written(bytes([dtype.bits_of(value)]))
    if example.startswith("'"):
        return f"'{chr(value)}'" if ord(" ") < value <= ord("~") else value
    if not (match := _WITH_A_BASE.fullmatch(example)):
        return value
    prefix, digits = match["prefix"], match["digits"]
    is_lower = digits.islower() or (prefix == "0x" and not digits.isupper())
    style = f"0{len(digits)}{'b' if prefix == '%' else 'x' if is_lower else 'X'}"
    if value < 0 and "-" in example:
        return f"-{prefix}{-value:{style}}"
    return f"{prefix}{dtype.bits_of(value):{style}}"
