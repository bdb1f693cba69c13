"""Parses integer, character and float literals."""

import math
import re
from decimal import Decimal

from warpforth.dtypes import CELL_MIN, wrap

_INTEGER = re.compile(
    r"(?P<sign>[+-]?)(?P<prefix>\$|0x|%|\#|)(?P<late_sign>-?)(?P<digits>[0-9a-f]+)", re.IGNORECASE | re.ASCII
)
_FLOAT = re.compile(r"(?P<digits>[+-]?(?:\d+\.?\d*+|\.\d+))(?:(?:e(?P<exponent>[+-]?\d+)|e[+-]?))?", re.I | re.A)
_BASES = {"": 10, "#": 10, "$": 16, "0x": 16, "%": 2}
_LONGEST_INTEGER = 64
_SAFE_DIGITS = 18  # a decimal number of this length always fits in a cell
_TIE_BITS = 25  # one more than an f32 has


class OutOfRangeError(Exception):
    """A text has the form of a number, but no cell can hold its value."""


def parse_number(text: str) -> int | float | None:
    """Returns a literal's value, or None if the text is not a number. Raises `OutOfRangeError`."""
    if len(text) <= _SAFE_DIGITS and text.isdigit() and text.isascii():  # the usual case for a number
        return int(text)
    if text[:1].isalpha():  # the usual case for a name
        return None
    if len(text) == 3 and text[0] == text[2] == "'" and text.isprintable():
        return ord(text[1])
    if (match := _INTEGER.fullmatch(text)) and (integer := _integer(match)) is not None:
        return integer
    if match := _FLOAT.fullmatch(text):
        value = float(_python_syntax(match))
        if math.isinf(value):
            raise OutOfRangeError("the largest float is about 1.8e308")
        return value
    return None


def for_narrowing(text: str, value: float) -> float:
    """Adjusts a literal's double so that rounding it to a narrower float equals rounding the literal once.

    `value` is the double nearest to `text`. If it may lie halfway between two narrower floats while the literal does
    not, it is moved by one unit in the last place, toward the literal.
    """
    if not could_be_a_tie(value) or (match := _FLOAT.fullmatch(text)) is None:
        return value
    exact, nearest = Decimal(_python_syntax(match)), Decimal.from_float(value)
    return value if exact == nearest else math.nextafter(value, math.inf if exact > nearest else -math.inf)


def could_be_a_tie(value: float) -> bool:
    """Whether a double has so few significant bits that it may lie halfway between two narrower floats."""
    return value != 0 and math.ldexp(math.frexp(value)[0], _TIE_BITS).is_integer()


def _python_syntax(float_match: re.Match[str]) -> str:
    return f"{float_match['digits']}e{float_match['exponent'] or 0}"


def is_number(text: str) -> bool:
    """Whether a text has the form of a number, even of one that is out of range."""
    try:
        return parse_number(text) is not None
    except OutOfRangeError:
        return True


def _integer(match: re.Match[str]) -> int | None:
    base, digits = _BASES[match["prefix"].lower()], match["digits"].lower().lstrip("0") or "0"
    # Forth 2012 puts the sign after the prefix: `$-FF`.
    if int(max(digits), 16) >= base or (match["late_sign"] and (match["sign"] or not match["prefix"])):
        return None
    value = int(digits[: _LONGEST_INTEGER + 1], base) * (-1 if "-" in match[0] else 1)
    if not CELL_MIN <= value < 2**64:
        raise OutOfRangeError("integers run from -2^63 to 2^64-1")
    return wrap(value)
