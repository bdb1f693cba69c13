"""The `input` and `expect` directives: a kernel's sample data."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from warpforth import limits
from warpforth.dtypes import BOOL, BYTES, F64, FORMATS, U64, DType, Leaf, unsigned
from warpforth.frontend.header import strings
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.sample_targets import SampleTarget
from warpforth.frontend.header.syntax import ABSENT, PATTERNS, Form
from warpforth.frontend.syntax.literals import OutOfRangeError, for_narrowing, parse_number
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.tokens import Span, Token
from warpforth.ir.types import Scalar
from warpforth.text import count, quoted

ELLIPSIS = "..."  # in an `expect`: the values after it are the array's last
FILE_MARK = "@"
_FILE = re.compile(r'@(?:"(?P<quoted>[^"]+)"|(?P<plain>[^"]+))')
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_TRUTHS = {"false": 0, "true": 1, "-1": 1}
_DIGITS = re.compile(r"[+-]?[0-9]+")
_BIT_PATTERN = re.compile(r"(?:\$|0x|%)\w+", re.IGNORECASE)


class SampleFile(NamedTuple):
    """A file that holds a whole sample. Its `name` is a path from the source's folder."""

    name: str
    token: Token


@dataclass(eq=False)
class Sample:
    """The sample data of a param or a field: its first values and perhaps its last, the name of a pattern, or a file.

    Records are listed number by number, in the order of their fields.
    """

    target: SampleTarget
    values: list[int | float] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)  # one for each value, so a string's is there for each byte
    pattern: str | None = None
    file: SampleFile | None = None
    ellipsis: int | None = None  # how many of the values come before a `...`
    has_string: bool = False  # a string may be empty, and so give no values on purpose

    def indices(self, length: int) -> list[int]:
        """Returns the index of each value among so many numbers. If those are too few, some lie outside them."""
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

    def extend(self, directive: Directive, *, may_cut: bool) -> None:
        """Appends one directive's values. With `may_cut`, values that do not fit are dropped and not reported."""
        given, target, name = directive.tokens_of(Form.VALUES), self.target, quoted(self.target.name)
        if not given:
            raise directive.error(f"this gives no values for {name}")
        is_pattern = directive.key == "input" and given[0].key in (*PATTERNS, ABSENT)
        if is_pattern and given[0].key == ABSENT and (target.fields or not target.param.is_optional):
            advice = "only a whole param can be" if target.fields else "declare it `optional`"
            raise directive.error(f"{name} cannot be left out", help=advice)
        is_file = any(token.text.startswith(FILE_MARK) for token in given)
        is_joined = self.values or self.ellipsis is not None or self.pattern or len(given) > 1
        if self.file or (is_file and is_joined):
            advice = 'a name with spaces is written `@"my file.npy"`' if is_file and len(given) > 1 else ""
            raise directive.error(f"a file holds all of {name}, so no other values can join it", help=advice)
        if self.pattern or (is_pattern and is_joined):
            raise directive.error(f"a pattern fills all of {name}, so no other input can join it")
        if is_file:
            self.file = _file(directive, given[0], target)
        elif is_pattern:
            self.pattern = given[0].key
        else:
            self._append(directive, given, may_cut=may_cut)

    def _append(self, directive: Directive, given: Sequence[Token], *, may_cut: bool) -> None:
        target, leaves, name = self.target, self.target.leaves, quoted(self.target.name)
        ellipses = [token for token in given if token.text == ELLIPSIS and directive.key == "expect"]
        if len(ellipses) + (self.ellipsis is not None) > 1:
            raise directive.error(f"the values of {name} have only one `{ELLIPSIS}`", Label(ellipses[-1], ""), help="")
        values: list[int | float] = []
        tokens: list[Token] = []
        for token in given:
            position = len(self.values) + len(values)
            if token in ellipses:
                self.ellipsis = position
                continue
            position -= self.ellipsis or 0
            if strings.is_string(token.text):
                values += _bytes(directive, token, target, position)
            else:
                values.append(_number(directive, token, target, leaves[position % len(leaves)]))
            tokens += [token] * (len(values) - len(tokens))
        self.has_string |= any(strings.is_string(token.text) for token in given)
        room = target.capacity
        if may_cut and room is not None:
            values, tokens = values[: room - len(self.values)], tokens[: room - len(self.values)]
        if room is not None and (total := len(self.values) + len(values)) > room:
            surplus = tokens[room - len(self.values)].to(tokens[-1])
            message = f"{name} holds {count(room, 'value')}, but this makes {total:,}"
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


def _file(directive: Directive, token: Token, target: SampleTarget) -> SampleFile:
    if isinstance(target.param, Scalar):
        raise directive.error(f"a file is for an array, and {quoted(target.name)} is a scalar", help="")
    if not (match := _FILE.fullmatch(token.text)):
        advice = 'write `@data.npy`, or `@"my data.npy"` for a name with spaces'
        raise directive.error(f"{quoted(token.text)} does not name a file", Label(token, ""), help=advice)
    return SampleFile(match["quoted"] or match["plain"], token)


def _name_of(target: SampleTarget, leaf: Leaf) -> str:
    return quoted(f"{target.param.name}.{leaf.path}" if leaf.path else target.name)


def _bytes(directive: Directive, token: Token, target: SampleTarget, position: int) -> Sequence[int]:
    """The values of a string that starts at a position among the target's numbers."""
    leaves = target.leaves
    first = leaves[position % len(leaves)]
    try:
        values = parse_string(token.text, first.dtype) if first.dtype in BYTES else []
    except strings.BadStringError as error:
        span = Span(token.chunk, token.start + error.start, token.start + error.end)
        raise HeaderError(Problem("bad-header", span, str(error), help=error.help)) from None
    reached = (leaves[(position + each) % len(leaves)] for each in range(min(len(values), len(leaves))))
    if other := first if first.dtype not in BYTES else next((n for n in reached if n.dtype != first.dtype), None):
        message = f"a string is for an array of u8 or i8, but {_name_of(target, other)} holds {other.dtype}"
        advice = "the number of one character is written `'A'`" if other is first else "it is too long for its field"
        raise directive.error(message, Label(token, ""), help=advice)
    return values


def _number(directive: Directive, token: Token, target: SampleTarget, leaf: Leaf) -> int | float:
    dtype, param = leaf.dtype, target.param
    try:
        value = parse_value(token.text, dtype)
    except OutOfRangeError as reason:
        message = f"{quoted(token.text)} does not fit in a cell"
        raise HeaderError(Problem("bad-literal", token, message, help=str(reason))) from None
    if value is None:
        raise directive.error(f"{quoted(token.text)} is not a number", Label(token, ""))
    if dtype.is_float:
        if not math.isinf(value) or FORMATS[dtype].has_infinity:
            return float(value)
        message = f"{_name_of(target, leaf)} holds {dtype}, which has no infinity"
    elif isinstance(value, float):
        message = f"{quoted(token.text)} is a float, but {_name_of(target, leaf)} holds {dtype}"
    else:
        integers = range(limits.DIMENSION + 1) if isinstance(param, Scalar) and param.is_dimension else dtype.integers
        if value in integers:
            return value
        allowed = f"takes values from {integers[0]:,} to {integers[-1]:,}"
        message = f"{_name_of(target, leaf)} {allowed}, not {quoted(token.text)}"
    raise directive.error(message, Label(token, ""), help="")
