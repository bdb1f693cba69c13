"""The text of a `\\!` line: its keyword, its arguments and its documentation."""

import re
from typing import NamedTuple

from warpforth.frontend.lexer import Span, Token, TokenKind, tokens_within
from warpforth.frontend.problems import Label, Problem

_DOCUMENTATION = re.compile(r"\s(?:--|\\)(?!\S)")

USAGE = {
    "kernel": "kernel NAME",
    "param": "param NAME i64` or `\\! param NAME f64[N]",
    "shared": "shared NAME f64[N]",
    "grid": "grid X [Y [Z]]",
    "block": "block X [Y [Z]] [fixed]",
    "input": "input NAME 1 2 3` or `\\! input NAME arange|ones|random",
    "expect": "expect NAME 1 2 3",
}


class HeaderError(Exception):
    """Abandons one directive."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Directive(NamedTuple):
    span: Span  # without the documentation
    keyword: Token | None
    arguments: list[Token]
    documentation: str

    @property
    def key(self) -> str:
        return self.keyword.key if self.keyword else ""

    def error(self, message: str, *related: Label, help: str | None = None, code: str = "bad-header") -> HeaderError:
        help = f"write `\\! {USAGE[self.key]}`" if help is None else help
        return HeaderError(Problem(code, self.span, message, related=related, help=help))


def split_directive(line: Token) -> Directive:
    mark = _DOCUMENTATION.search(line.text, 2)
    code = line.text[: mark.start() if mark else None].rstrip()
    span = Span(line.chunk, line.start, line.start + len(code))
    tokens = tokens_within(Span(line.chunk, line.start + 2, span.end))
    words = [token for token in tokens if token.kind is not TokenKind.COMMENT]
    return Directive(span, next(iter(words), None), words[1:], line.text[mark.end() :].strip() if mark else "")
