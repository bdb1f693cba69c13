"""The text of a `\\!` line: its keyword, its arguments and its documentation."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from warpforth.frontend.lexer import Span, Token, TokenKind, tokens_within
from warpforth.frontend.problems import Label, Problem, Replacement
from warpforth.frontend.source import quoted

_DOCUMENTATION = re.compile(r"\s(?:--|\\)(?!\S)")


class Syntax(NamedTuple):
    arguments: tuple[str, ...]
    description: str


SYNTAX = {
    "kernel": Syntax(("NAME",), "Names the kernel. It is the first directive."),
    "param": Syntax(("NAME", "i64|f64|i64[N]|f64[N]"), "Declares a scalar, or an array in global memory."),
    "shared": Syntax(("NAME", "i64[N]|f64[N]"), "Declares an array in the block's shared memory."),
    "grid": Syntax(("X [Y [Z]]",), "The default number of blocks, as Forth over numbers and scalar params."),
    "block": Syntax(("X [Y [Z]] [fixed]",), "The default threads in a block. With `fixed`, no caller may change them."),
    "input": Syntax(("NAME", "VALUES|arange|ones|random"), "Sample data for a param. The rest is zero."),
    "expect": Syntax(("NAME", "VALUES"), "The array's leading values after a run on the sample data."),
}


def usage(key: str) -> str:
    return " ".join(["\\!", key, *SYNTAX[key].arguments])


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

    @property
    def words(self) -> list[Token]:
        return [self.keyword, *self.arguments] if self.keyword else []

    def misspelt(self, message: str, token: Token, meant: Sequence[str], otherwise: str | None = None) -> HeaderError:
        problem = self.error(message, help=f"did you mean {quoted(meant[0])}?" if meant else otherwise).problem
        fixes = [Replacement(f"Change to {quoted(name)}", token, name, is_a_guess=True) for name in meant]
        return HeaderError(replace(problem, fixes=fixes))

    def error(self, message: str, *related: Label, help: str | None = None, code: str = "bad-header") -> HeaderError:
        help = f"write `{usage(self.key)}`" if help is None else help
        return HeaderError(Problem(code, self.span, message, related=related, help=help))


def split_directive(line: Token) -> Directive:
    mark = _DOCUMENTATION.search(line.text, 2)
    code = line.text[: mark.start() if mark else None].rstrip()
    span = Span(line.chunk, line.start, line.start + len(code))
    tokens = tokens_within(Span(line.chunk, line.start + 2, span.end))
    words = [token for token in tokens if token.kind is not TokenKind.COMMENT]
    return Directive(span, next(iter(words), None), words[1:], line.text[mark.end() :].strip() if mark else "")
