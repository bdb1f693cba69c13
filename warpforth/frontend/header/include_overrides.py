"""The syntax of the `NAME=VALUE` pairs at the end of an `include` line."""

import re
from typing import NamedTuple

from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.tokens import Span, Token, TokenKind

_TARGET = re.compile(r'\s*(?:"[^"]*"|[^\s"]+)')
_PAIR = re.compile(r'\s+([^\s="]+)=(?:"([^"]*)"|([^\s"]*))(?!\S)')


class Override(NamedTuple):
    """A value for one of a library's constants, types or hooks."""

    name: Token
    value: Span  # without its quotation marks
    code: tuple[Token, ...]

    @property
    def text(self) -> str:
        """The pair as it could be written, with single spaces."""
        value = " ".join(token.text for token in self.code)
        return f"{self.name.text}={value}" if len(self.code) == 1 else f'{self.name.text}="{value}"'


def overrides_in(arguments: Span) -> list[Override]:
    """Returns the pairs after an include's target, or none if anything else stands there."""
    chunk, found = arguments.chunk, []
    target = _TARGET.match(chunk.text, arguments.start, arguments.end)
    position = target.end() if target else arguments.end
    while position < arguments.end:
        if (pair := _PAIR.match(chunk.text, position, arguments.end)) is None:
            return []
        value = Span(chunk, *pair.span(3 if pair[2] is None else 2))
        found.append(Override(Token(chunk, *pair.span(1), TokenKind.WORD, pair[1]), value, tuple(tokens_within(value))))
        position = pair.end()
    return found
