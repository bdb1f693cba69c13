"""Splits a directive into its words, and finds the role of each."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.header.directives import DECLARING, Directive
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide import tile_types
from warpforth.ide.unit_index import index_of

WITH_A_TYPE = ("param", "shared", "private")
WITH_AN_EXPRESSION = ("const", "assert", "grid", "block")


class TokenRole(Enum):
    """What a word in a directive is for."""

    KEYWORD = auto()  # the directive's own, or a fixed word such as `arange`
    KERNEL_NAME = auto()
    NEW_NAME = auto()
    ELEMENT_TYPE = auto()
    TILE_ROLE = auto()  # the `.a` of `T.a`
    REFERENCE = auto()  # a dimension, or the param that a sample is for
    CODE = auto()
    LIBRARY = auto()
    DATA = auto()


class HeaderLine(NamedTuple):
    """A directive, with its words' roles and its checked code."""

    directive: Directive
    # In the order of the text. These are the checker's tokens, which for a type or a hook differ from the directive's.
    roles: dict[Token, TokenRole]
    unit: CheckedUnit | None  # None where it has no code, or the code is wrong
    hook: Definition | None


def read_line(directive: Directive, analysis: Analysis) -> HeaderLine:
    header, name = analysis.header, next(iter(directive.arguments), None)
    unit = next((each.unit for each in header.expressions if each.directive is directive), None)
    roles = dict.fromkeys(directive.words[:1], TokenRole.KEYWORD)
    if name and (hook := next((each for each in analysis.entries.hooks if each.declaration.name is name), None)):
        unit = hook.default.unit
        structural = (token for words in unit.parse.structures for token in words)
        checked = {token.start: token for token in (*index_of(unit).meanings, *structural)}
        code = (checked.get(token.start, token) for token in tokens_within(hook.declaration.code))
        return HeaderLine(
            directive, roles | {name: TokenRole.NEW_NAME} | dict.fromkeys(code, TokenRole.CODE), unit, hook.default
        )
    return HeaderLine(directive, roles | dict(_arguments(directive, analysis)), unit, None)


def _arguments(directive: Directive, analysis: Analysis) -> Iterator[tuple[Token, TokenRole]]:
    key, rest = directive.key, directive.arguments
    if not rest:
        return
    name = rest[0]
    if key == "include":
        whole = name.to(rest[-1])  # a path may have spaces
        yield Token(whole.chunk, whole.start, whole.end, TokenKind.WORD, whole.source_text), TokenRole.LIBRARY
        return
    if key in (*DECLARING, "kernel", "input", "expect"):
        if key in DECLARING:
            yield name, TokenRole.NEW_NAME
        else:
            yield name, TokenRole.KERNEL_NAME if key == "kernel" else TokenRole.REFERENCE
        rest = rest[1:]
    if analysis.header.declarations.get(name.key) is directive and (
        written := analysis.header.written_types.get(name.key)
    ):
        words = tile_types.split(written.element, analysis.header) or [written.element]
        yield from zip(words, (TokenRole.ELEMENT_TYPE, TokenRole.TILE_ROLE), strict=False)
        yield from ((token, TokenRole.REFERENCE) for token in written.dimensions or ())
    elif key in (*WITH_A_TYPE, "type"):
        yield from ((token, TokenRole.ELEMENT_TYPE) for token in rest)
    elif key in (*WITH_AN_EXPRESSION, "hook"):
        for token in rest:
            is_fixed = key == "block" and token.key == "fixed" and token is rest[-1] and token is not name
            yield token, TokenRole.KEYWORD if is_fixed else TokenRole.CODE
    else:
        yield from ((token, TokenRole.KEYWORD if key == "precision" else TokenRole.DATA) for token in rest)
