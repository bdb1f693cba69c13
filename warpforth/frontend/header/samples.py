"""The `input` and `expect` directives: a kernel's sample data."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from warpforth import limits
from warpforth.dtypes import BOOL, BYTES, F64, FORMATS, U64, DType, unsigned
from warpforth.frontend.header import strings
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.syntax import ABSENT, PATTERNS, Form
from warpforth.frontend.syntax.literals import OutOfRangeError, for_narrowing, parse_number
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.tokens import Span, Token
from warpforth.ir.types import Array, Scalar
from warpforth.text import count, quoted

ELLIPSIS = "..."  # in an `expect`: the values after it are the array's last
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_TRUTHS = {"false": 0, "true": 1, "-1": 1}
_DIGITS = re.compile(r"[+-]?[0-9]+")
_BIT_PATTERN = re.compile(r"(?:\$|0x|%)\w+", re.IGNORECASE)


@dataclass(eq=False)
class Sample:
    """A param's sample data: its first values and perhaps its last, or the name of a pattern."""

    values: list[int | float] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)  # one for each value, so a string's is there for each byte
    pattern: str | None = None
    ellipsis: int | None = None  # how many of the values come before a `...`
    has_string: bool = False  # a string may be empty, and so give no values on purpose

    def elements(self, length: int) -> list[int]:
        """Returns the index of each value in an array of this length. If it is too short, some lie outside it."""
        total = len(self.values)
        leading = total if self.ellipsis is None else self.ellipsis
        return [*range(leading), *range(length - total + leading, length)]

    def span_of(self, position: int) -> Span:
        """Returns where a value is written: its number, or its character in a string."""
        token = self.tokens[position]
        if not strings.is_string(token.text):
            return token
        start, end = strings.span_of_byte(token.text, position - self.tokens.index(token))
        return Span(token.chunk, token.start + start, token.start + end)

    def extend(self, directive: Directive, param: Scalar | Array, *, may_cut: bool) -> None:
        """Appends one directive's values. With `may_cut`, values that do not fit are dropped and not reported."""
        given = directive.tokens_of(Form.VALUES)
        if not given:
            raise directive.error(f"this gives no values for {quoted(param.name)}")
        is_pattern = directive.key == "input" and given[0].key in (*PATTERNS, ABSENT)
        if is_pattern and given[0].key == ABSENT and not param.is_optional:
            raise directive.error(f"{quoted(param.name)} cannot be left out", help="declare it `optional`")
        if self.pattern or (is_pattern and (self.values or len(given) > 1)):
            raise directive.error(f"a pattern fills all of {quoted(param.name)}, so no other input can join it")
        if is_pattern:
            self.pattern = given[0].key
            return
        ellipses = [token for token in given if token.text == ELLIPSIS and directive.key == "expect"]
        if len(ellipses) + (self.ellipsis is not None) > 1:
            message = f"the values of {quoted(param.name)} have only one `{ELLIPSIS}`"
            raise directive.error(message, Label(ellipses[-1], ""), help="")
        values: list[int | float] = []
        tokens: list[Token] = []
        for token in given:
            if token in ellipses:
                self.ellipsis = len(self.values) + len(values)
                continue
            values += (_bytes if strings.is_string(token.text) else _number)(directive, token, param)
            tokens += [token] * (len(values) - len(tokens))
        self.has_string |= any(strings.is_string(token.text) for token in given)
        length = param.length if isinstance(param, Array) else 1
        if may_cut and length is not None:
            values, tokens = values[: length - len(self.values)], tokens[: length - len(self.values)]
        if length is not None and (total := len(self.values) + len(values)) > length:
            surplus = tokens[length - len(self.values)].to(tokens[-1])
            message = f"{quoted(param.name)} holds {count(length, 'value')}, but this makes {total:,}"
            raise directive.error(message, Label(surplus, "too many"), help="")
        self.values += values
        self.tokens += tokens
        self.ellipsis = self.ellipsis and min(self.ellipsis, len(self.values))


def parse_value(text: str, dtype: DType) -> int | float | None:
    """Parses a number in data: a literal, a NaN or an infinity. Returns None if the text is none of those."""
    if dtype == BOOL and text.casefold() in _TRUTHS:
        return _TRUTHS[text.casefold()]
    if _NOT_FINITE.fullmatch(text):
        return float(text)
    # Digits that stand for a float neither wrap at 64 bits nor lose the sign of zero.
    value = parse_number(f"{text}." if dtype.is_float and _DIGITS.fullmatch(text) else text)
    if isinstance(value, int) and not dtype.is_float:
        if dtype in (U64, BOOL):  # a literal past 2^63 has wrapped into a cell
            return value if "-" in text else unsigned(value)
        is_bit_pattern = value == dtype.bits_of(value) and _BIT_PATTERN.fullmatch(text)
        return dtype.from_bits(value) if is_bit_pattern else value
    return for_narrowing(text, value) if isinstance(value, float) and dtype.is_float and dtype != F64 else value


def parse_string(text: str, dtype: DType) -> list[int]:
    """Parses a quoted string into elements of one of the `BYTES`. Raises `BadStringError`."""
    return list(memoryview(strings.bytes_of(text)).cast("B" if dtype.is_unsigned else "b"))


def _bytes(directive: Directive, token: Token, param: Scalar | Array) -> Sequence[int | float]:
    if param.dtype not in BYTES:
        message = f"a string is for an array of u8 or i8, but {quoted(param.name)} holds {param.dtype}"
        raise directive.error(message, Label(token, ""), help="the number of one character is written `'A'`")
    try:
        return parse_string(token.text, param.dtype)
    except strings.BadStringError as error:
        span = Span(token.chunk, token.start + error.start, token.start + error.end)
        raise HeaderError(Problem("bad-header", span, str(error), help=error.help)) from None


def _number(directive: Directive, token: Token, param: Scalar | Array) -> Sequence[int | float]:
    try:
        value = parse_value(token.text, param.dtype)
    except OutOfRangeError as reason:
        message = f"{quoted(token.text)} does not fit in a cell"
        raise HeaderError(Problem("bad-literal", token, message, help=str(reason))) from None
    if value is None:
        raise directive.error(f"{quoted(token.text)} is not a number", Label(token, ""))
    if isinstance(value, float) and not param.dtype.is_float:
        message = f"{quoted(token.text)} is a float, but {quoted(param.name)} holds {param.dtype}"
        raise directive.error(message, Label(token, ""), help="")
    integers = range(limits.DIMENSION + 1) if isinstance(param, Scalar) and param.is_dimension else param.dtype.integers
    if not param.dtype.is_float and value not in integers:
        message = (
            f"{quoted(param.name)} takes values from {integers[0]:,} to {integers[-1]:,}, not {quoted(token.text)}"
        )
        raise directive.error(message, Label(token, ""), help="")
    if param.dtype.is_float and math.isinf(value) and not FORMATS[param.dtype].has_infinity:
        raise directive.error(
            f"{quoted(param.name)} holds {param.dtype}, which has no infinity", Label(token, ""), help=""
        )
    return [float(value) if param.dtype.is_float else value]
