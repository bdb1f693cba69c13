"""What each word is, for colouring. Only the checker can tell, since any name can be redefined."""

from collections.abc import Iterator
from enum import IntEnum, IntFlag
from typing import NamedTuple

from warpforth.frontend.lexer import Token, TokenKind
from warpforth.frontend.literals import is_number
from warpforth.frontend.source import Region
from warpforth.frontend.steps import Assignment, Gap, Index, Local, Locals, Meaning
from warpforth.frontend.summary import UserWord
from warpforth.ide.file import File
from warpforth.ide.units import index_of
from warpforth.ir.types import Array, Scalar, Space
from warpforth.words import control
from warpforth.words.entry import Word

_KEYWORDS = frozenset(control.WORDS)
_SYNTAX = frozenset(word.name for word in control.SYNTAX)


class Colour(IntEnum):
    """Named as in the Language Server Protocol."""

    keyword = 0
    function = 1
    variable = 2
    parameter = 3
    number = 4
    comment = 5
    type = 6
    namespace = 7


class Mark(IntFlag):
    declaration = 1
    defaultLibrary = 2
    unused = 4
    shared = 8


class Coloured(NamedTuple):
    start: int
    end: int
    colour: Colour
    marks: int = 0


def colours(file: File, region: Region) -> Iterator[Coloured]:
    """In the order of the text. A comment may span lines."""
    analysis = file.analysis
    called = {token.key for unit in analysis.units for token, _, _ in unit.parse.calls}
    for chunk in file.chunks_in(region):
        definition = file.definitions.get(chunk)
        index = index_of(definition.unit if definition else analysis.main)
        base = file.region(chunk.tokens[0]).start - chunk.tokens[0].start if chunk.tokens else 0
        for token in chunk.tokens:
            start, end = base + token.start, base + token.end
            if end < region.start or start > region.end:
                continue
            if token.kind is TokenKind.DIRECTIVE:
                yield from _of_directive(file, token)
            elif token.kind is not TokenKind.WORD:
                yield Coloured(start, end, Colour.comment)
            elif definition and token is definition.name:
                # A library's words are for other files to use.
                is_unused = token.key not in called and file.header.kernel is not None
                yield Coloured(start, end, Colour.function, Mark.declaration | Mark.unused * is_unused)
            elif isinstance(meaning := index.meanings.get(token), Local) and token is meaning.token:
                marks = Mark.declaration | Mark.unused * (meaning in index.unused_locals)
                yield Coloured(start, end, Colour.variable, marks)
            elif look := _look(token, meaning):
                yield Coloured(start, end, *look)


def _look(token: Token, meaning: Meaning | None) -> tuple[Colour, int] | None:
    if isinstance(meaning, Word):
        return (Colour.keyword, 0) if meaning in _KEYWORDS else (Colour.function, Mark.defaultLibrary)
    if isinstance(meaning, (int, float)):
        return Colour.number, 0
    if isinstance(meaning, UserWord):
        return Colour.function, 0
    if isinstance(meaning, (Local, Index)):
        return Colour.variable, Mark.defaultLibrary * isinstance(meaning, Index)
    if isinstance(meaning, (Scalar, Array)):
        return Colour.parameter, Mark.shared * (isinstance(meaning, Array) and meaning.space is Space.SHARED)
    if isinstance(meaning, (Locals, Assignment)) or token.text in _SYNTAX:
        return Colour.keyword, 0
    return None if isinstance(meaning, Gap) else (Colour.comment, 0)  # what follows `--` among locals


def _of_directive(file: File, line: Token) -> Iterator[Coloured]:
    directive, (start, end) = file.directives[line], file.region(line)
    declares = directive.key in ("param", "shared")
    yield Coloured(start, start + len("\\!"), Colour.keyword)
    for position, word in enumerate(directive.words):
        meaning = file.meaning_of(word)
        if position and meaning is not None and (look := _look(word, meaning)):
            yield Coloured(*file.region(word), look[0], look[1] | Mark.declaration * declares)
        elif position and directive.key == "kernel":
            yield Coloured(*file.region(word), Colour.namespace, Mark.declaration)
        elif position > 1 and declares:
            yield Coloured(*file.region(word), Colour.type)
        elif meaning is None:
            yield Coloured(*file.region(word), Colour.number if is_number(word.text) else Colour.keyword)
    if rest := file.text[file.region(directive.span).end : end].lstrip():
        yield Coloured(end - len(rest), end, Colour.comment)
