"""The syntax of the `\\!` lines: splits each into its keyword, its arguments and its documentation."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.problems import Label, Problem, Replacement
from warpforth.frontend.syntax.tokens import Span, Token, TokenKind
from warpforth.text import quoted

_DOCUMENTATION = re.compile(r"\s(?:--|\\)(?!\S)")
# A `--` in a hook's stack comment or locals, or in a quoted path, does not start the documentation.
_ENCLOSED = {
    "hook": re.compile(r"(?<!\S)(?:\(\s[^()]*\)|\{:?\s[^{}]*\})"),
    "include": re.compile(r'"[^"]*"'),
}


class Syntax(NamedTuple):
    """The arguments that a directive takes and what it does, for messages and editors."""

    arguments: tuple[str, ...]
    description: str


SYNTAX = {
    "kernel": Syntax(("NAME",), "Begins a kernel, and names it. A file may hold several."),
    "precision": Syntax(
        ("f32|f64", "[fast]"), "The width of every float on the stack. `f32 fast` allows a GPU's approximations."
    ),
    "include": Syntax(('NAME|"PATH"',), "Brings in the words of a standard library, or of a file beside this one."),
    "const": Syntax(("NAME", "EXPR"), "A number that is known when compiling. A caller may override it."),
    "type": Syntax(("NAME", "DTYPE"), "An element type that a caller may override, or that the arrays passed decide."),
    "hook": Syntax(("NAME", "CODE"), "A word that a caller may replace by Forth of the same effect."),
    "param": Syntax(("NAME", "DTYPE|DTYPE[DIMS]"), "Declares a scalar, or an array in global memory."),
    "shared": Syntax(("NAME", "DTYPE[DIMS]"), "Declares an array in the block's shared memory."),
    "private": Syntax(("NAME", "DTYPE[DIMS]"), "Declares an array for each thread, which starts as zeros."),
    "assert": Syntax(("EXPR", "-- MESSAGE"), "A condition on constants and scalar params, checked before a launch."),
    "grid": Syntax(("X [Y [Z]]",), "The default number of blocks, from constants, scalar params and `BDIM-X`."),
    "block": Syntax(("X [Y [Z]] [fixed]",), "The default threads in a block. With `fixed`, no caller may change them."),
    "input": Syntax(("NAME", "VALUES|arange|ones|random"), "Sample data for a param. The rest is zero."),
    "expect": Syntax(("NAME", "VALUES"), "The array's first values after a sample run and, after `...`, its last."),
}
# The directives whose first argument is a new name.
DECLARING = ("const", "type", "hook", "param", "shared", "private")


def usage(key: str) -> str:
    """Returns a directive's synopsis, such as `\\! const NAME EXPR`."""
    return " ".join(["\\!", key, *SYNTAX[key].arguments])


class HeaderError(Exception):
    """Abandons one directive, with the problem to report."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Directive(NamedTuple):
    """One `\\!` line, split into tokens."""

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

    @property
    def rest(self) -> Span:
        """The span of everything after the keyword, comments included."""
        return Span(self.span.chunk, self.keyword.end if self.keyword else self.span.end, self.span.end)

    def misspelt(self, message: str, token: Token, meant: Sequence[str], otherwise: str | None = None) -> HeaderError:
        """Makes an error that suggests the names in `meant` for a token. With none, its help is `otherwise`."""
        problem = self.error(message, help=f"did you mean {quoted(meant[0])}?" if meant else otherwise).problem
        fixes = [Replacement(f"Change to {quoted(name)}", token, name, is_a_guess=True) for name in meant]
        return HeaderError(replace(problem, fixes=fixes))

    def error(self, message: str, *related: Label, help: str | None = None, code: str = "bad-header") -> HeaderError:
        """Makes an error that marks this directive. The help defaults to the directive's synopsis."""
        help = f"write `{usage(self.key)}`" if help is None else help
        return HeaderError(Problem(code, self.span, message, related=related, help=help))


def split_directive(line: Token) -> Directive:
    enclosed = _ENCLOSED.get("".join(line.text[2:].split(maxsplit=1)[:1]).casefold())
    masked = enclosed.sub(lambda match: "_" * len(match[0]), line.text) if enclosed else line.text
    mark = _DOCUMENTATION.search(masked, 2)
    code = line.text[: mark.start() if mark else None].rstrip()
    span = Span(line.chunk, line.start, line.start + len(code))
    tokens = tokens_within(Span(line.chunk, line.start + 2, span.end))
    words = [token for token in tokens if token.kind is not TokenKind.COMMENT]
    return Directive(span, next(iter(words), None), words[1:], line.text[mark.end() :].strip() if mark else "")
