"""The `input` and `expect` directives: a kernel's sample data."""

import re
from dataclasses import dataclass, field

from warpforth import limits
from warpforth.dtypes import F64, DType
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.syntax import PATTERNS, Form
from warpforth.frontend.syntax.literals import OutOfRangeError, for_narrowing, parse_number
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.tokens import Token
from warpforth.ir.types import Array, Scalar
from warpforth.text import count, quoted

ELLIPSIS = "..."  # in an `expect`: the values after it are the array's last
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_DIGITS = re.compile(r"[+-]?[0-9]+")


@dataclass(eq=False)
class Sample:
    """A param's sample data: its first values and perhaps its last, or the name of a pattern."""

    values: list[int | float] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)  # one for each value
    pattern: str | None = None
    ellipsis: int | None = None  # how many of the values come before a `...`

    def elements(self, length: int) -> list[int]:
        """Returns the index of each value in an array of this length. If it is too short, some lie outside it."""
        total = len(self.values)
        leading = total if self.ellipsis is None else self.ellipsis
        return [*range(leading), *range(length - total + leading, length)]

    def extend(self, directive: Directive, param: Scalar | Array, *, may_cut: bool) -> None:
        """Appends one directive's values. With `may_cut`, values that do not fit are dropped and not reported."""
        given = directive.tokens_of(Form.VALUES)
        if not given:
            raise directive.error(f"this gives no values for {quoted(param.name)}")
        is_pattern = directive.key == "input" and given[0].key in PATTERNS
        if self.pattern or (is_pattern and (self.values or len(given) > 1)):
            raise directive.error(f"a pattern fills all of {quoted(param.name)}, so no other input can join it")
        if is_pattern:
            self.pattern = given[0].key
            return
        ellipses = [position for position, token in enumerate(given) if token.text == ELLIPSIS]
        if ellipses and directive.key == "expect":
            if len(ellipses) > 1 or self.ellipsis is not None:
                message = f"the values of {quoted(param.name)} have only one `{ELLIPSIS}`"
                raise directive.error(message, Label(given[ellipses[-1]], ""), help="")
            self.ellipsis = len(self.values) + ellipses[0]
            del given[ellipses[0]]
        values = [_value(directive, token, param) for token in given]
        length = param.length if isinstance(param, Array) else 1
        if may_cut and length is not None:
            values, given = values[: length - len(self.values)], given[: length - len(self.values)]
        if length is not None and (total := len(self.values) + len(values)) > length:
            surplus = given[length - len(self.values)].to(given[-1])
            message = f"{quoted(param.name)} holds {count(length, 'value')}, but this makes {total:,}"
            raise directive.error(message, Label(surplus, "too many"), help="")
        self.values += values
        self.tokens += given
        self.ellipsis = self.ellipsis and min(self.ellipsis, len(self.values))


def parse_value(text: str, dtype: DType) -> int | float | None:
    """Parses a number in data: a literal, a NaN or an infinity. Returns None if the text is none of those."""
    if _NOT_FINITE.fullmatch(text):
        return float(text)
    # Digits that stand for a float neither wrap at 64 bits nor lose the sign of zero.
    value = parse_number(f"{text}." if dtype.is_float and _DIGITS.fullmatch(text) else text)
    return for_narrowing(text, value) if isinstance(value, float) and dtype.is_float and dtype != F64 else value


def _value(directive: Directive, token: Token, param: Scalar | Array) -> int | float:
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
    return float(value) if param.dtype.is_float else value
