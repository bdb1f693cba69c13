"""Splits a `\\!` line into its keyword, its arguments, its modifiers and its documentation, as `syntax` declares."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from warpforth.frontend.header.include_overrides import Override, overrides_in
from warpforth.frontend.header.strings import STRING
from warpforth.frontend.header.syntax import NEW_NAMES, SYNTAX, Argument, Form, Syntax, usage
from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.problems import Label, Problem, Replacement
from warpforth.frontend.syntax.tokens import Span, Token, TokenKind
from warpforth.ir.types import Space
from warpforth.text import quoted

_DOCUMENTATION = re.compile(r"\s(?:--|\\)(?!\S)")
# A `--` in a hook's stack comment or locals, or in a quoted path, does not start the documentation.
_ENCLOSED = {
    Form.CODE: re.compile(r"(?<!\S)(?:\(\s[^()]*\)|\{:?\s[^{}]*\})"),
    Form.LIBRARY: re.compile(r'"[^"]*"'),
}
_BEFORE_VALUES = re.compile(r"\\!\s*\S+\s*\S*")
_QUOTED_FILE = r'@"[^"]*+(?:"\S*|$)'  # it has no escapes, so that a path may hold backslashes
# Among values, a quotation mark starts no string inside a comment, or in the documentation.
_STRING_OR_COMMENT = re.compile(rf"(?<!\S)(?:(?P<string>{STRING}|{_QUOTED_FILE})|\((?!\S)[^)]*\)?|(?:--|\\)(?!\S).*)")


class HeaderError(Exception):
    """Abandons one directive, with the problem to report."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Directive(NamedTuple):
    """One `\\!` line, split into tokens."""

    span: Span  # without the documentation
    keyword: Token | None
    syntax: Syntax | None  # None if the keyword is unknown
    arguments: list[Token]
    modifiers: list[Token]
    comments: list[Token]  # those in brackets
    documentation: str
    overrides: Sequence[Override] = ()  # of an `include`

    @property
    def key(self) -> str:
        return self.keyword.key if self.keyword else ""

    @property
    def words(self) -> list[Token]:
        return [self.keyword, *self.arguments, *self.modifiers] if self.keyword else []

    @property
    def new_name(self) -> Token | None:
        """The name that the directive declares, if it is one that does."""
        declares = self.syntax and self.arguments and self.syntax.arguments[0].form in NEW_NAMES
        return self.arguments[0] if declares else None

    @property
    def space(self) -> Space | None:
        """The memory space of the array that the directive would declare."""
        return self.syntax.space if self.syntax else None

    def takes(self, *forms: Form) -> bool:
        """Whether the directive's syntax has an argument of one of these forms."""
        return self.syntax is not None and any(each.form in forms for each in self.syntax.arguments)

    def has(self, modifier: str) -> bool:
        return any(token.key == modifier for token in self.modifiers)

    def tokens_of(self, form: Form) -> list[Token]:
        """Returns the words of the argument that has a form. Code has its comments too, for its stack comment."""
        forms = [each.form for each in self.syntax.arguments] if self.syntax else []
        position = forms.index(form)
        tokens = self.arguments[position : None if form is forms[-1] else position + 1]
        if form is Form.CODE and len(self.arguments) >= position:
            tokens += [each for each in self.comments if each.start >= self.words[position].end]
            tokens.sort(key=lambda token: token.start)
        return tokens

    def argument_at(self, position: int) -> Argument | None:
        """Returns the argument to which the word at a position belongs, where 0 is just after the keyword."""
        return self.syntax.arguments[min(position, len(self.syntax.arguments) - 1)] if self.syntax else None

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
    syntax = SYNTAX.get("".join(line.text[2:].split(maxsplit=1)[:1]).casefold())
    enclosed = _ENCLOSED.get(syntax.arguments[-1].form) if syntax else None
    masked = enclosed.sub(lambda match: "_" * len(match[0]), line.text) if enclosed else line.text
    strings = _strings_in(line) if syntax and syntax.arguments[-1].form is Form.VALUES else []
    mark = _DOCUMENTATION.search(masked, strings[-1].end - line.start if strings else 2)
    code = line.text[: mark.start() if mark else None].rstrip()
    span = Span(line.chunk, line.start, line.start + len(code))
    tokens, start = [], line.start + 2
    for string in strings:
        tokens += [*tokens_within(Span(line.chunk, start, string.start)), string]
        start = string.end
    tokens += tokens_within(Span(line.chunk, start, span.end))
    words = [token for token in tokens if token.kind is not TokenKind.COMMENT]
    keyword, arguments = next(iter(words), None), words[1:]
    syntax = SYNTAX.get(keyword.key) if keyword else None
    overrides = []
    if keyword and syntax and syntax.arguments[-1].form is Form.LIBRARY:
        overrides = overrides_in(Span(line.chunk, keyword.end, span.end))
        arguments = [each for each in arguments if not overrides or each.start < overrides[0].name.start]
    end = _start_of_modifiers(arguments, syntax) if syntax else len(arguments)
    return Directive(
        span=span,
        keyword=keyword,
        syntax=syntax,
        arguments=arguments[:end],
        modifiers=arguments[end:],
        comments=[token for token in tokens if token.kind is TokenKind.COMMENT],
        documentation=line.text[mark.end() :].strip() if mark else "",
        overrides=overrides,
    )


def _strings_in(line: Token) -> list[Token]:
    """The quoted strings and file names among a directive's values. Each is one word, whatever it holds."""
    if '"' not in line.text or not (before := _BEFORE_VALUES.match(line.text)):
        return []
    found = (each for each in _STRING_OR_COMMENT.finditer(line.text.rstrip(), before.end()) if each["string"])
    return [Token(line.chunk, line.start + n.start(), line.start + n.end(), TokenKind.WORD, n[0]) for n in found]


def _start_of_modifiers(words: Sequence[Token], syntax: Syntax) -> int:
    """Finds where the modifiers start. Each counts once, and only after a word for every argument."""
    end, unused = len(words), set(syntax.modifiers)
    while end > len(syntax.arguments) and words[end - 1].key in unused:
        end -= 1
        unused.remove(words[end].key)
    return end
