"""What each word is, for colouring. Only the checker can tell, since any name can be redefined."""

from collections.abc import Iterator
from enum import IntEnum, IntFlag
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.program.includes import is_standard
from warpforth.frontend.summary import HOOK, UserWord
from warpforth.frontend.syntax.literals import is_number
from warpforth.frontend.syntax.resolved_tokens import (
    Assignment,
    Constant,
    ConstantDeclaration,
    Local,
    LocalList,
    LoopIndex,
    Meaning,
)
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide.file import File
from warpforth.ide.header_lines import TokenRole
from warpforth.ide.unit_index import UnitIndex, index_of
from warpforth.ir.types import Array, Scalar, Space
from warpforth.words import control
from warpforth.words.arrays import ArrayWord
from warpforth.words.word import Word

_KEYWORDS = frozenset([*control.WORDS, control.UNROLL])
_SYNTAX = frozenset(word.name for word in control.SYNTAX)


class TokenType(IntEnum):
    """Named as in the Language Server Protocol."""

    keyword = 0
    function = 1
    variable = 2
    parameter = 3
    number = 4
    comment = 5
    type = 6
    namespace = 7
    macro = 8
    string = 9


class Modifier(IntFlag):
    declaration = 1
    defaultLibrary = 2
    unused = 4
    shared = 8
    readonly = 16


class SemanticToken(NamedTuple):
    start: int
    end: int
    token_type: TokenType
    modifiers: int = 0


_Style = tuple[TokenType, int]


def semantic_tokens(file: File, region: Region) -> Iterator[SemanticToken]:
    """In the order of the text. A comment may span lines."""
    analysis, unused = file.analysis, _unused_names(file)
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
            elif definition and token is definition.name:
                yield SemanticToken(
                    start, end, TokenType.function, Modifier.declaration | Modifier.unused * (token.key in unused)
                )
            elif token in file.constants:
                modifiers = Modifier.declaration | Modifier.readonly | Modifier.unused * (token.key in unused)
                yield SemanticToken(start, end, TokenType.variable, modifiers)
            elif look := _in_code(file, token, index):
                yield SemanticToken(start, end, *look)


def _unused_names(file: File) -> set[str]:
    analysis = file.analysis
    if analysis.header.kernel is None:
        return set()  # a library's words are for other files to use
    units = [*analysis.units, *(hook.default.unit for hook in analysis.entries.hooks)]
    used = {token.key for unit in units for token, word, _ in unit.parse.calls if not word.origin}
    constants = {name.key for name in file.constants}
    return analysis.entries.names.keys() - used - {key for unit in units for key in constants & unit.parse.found.keys()}


def _in_code(file: File, token: Token, index: UnitIndex) -> _Style | None:
    if token.kind is not TokenKind.WORD:
        return TokenType.comment, 0
    meaning = index.meanings.get(token)
    if isinstance(meaning, Local) and token is meaning.token:
        return TokenType.variable, Modifier.declaration | Modifier.unused * (meaning in index.unused_locals)
    if meaning is None:  # the end of a list of locals, or what follows `--` in one
        return TokenType.keyword if token.text in _SYNTAX else TokenType.comment, 0
    return _look(file, meaning)


def _look(file: File, meaning: Meaning | None) -> _Style | None:
    if isinstance(meaning, ArrayWord):
        return _look(file, meaning.array)
    if isinstance(meaning, Word):
        return (TokenType.keyword, 0) if meaning in _KEYWORDS else (TokenType.function, Modifier.defaultLibrary)
    if isinstance(meaning, (int, float)):
        return TokenType.number, 0
    if isinstance(meaning, UserWord):
        source = file.analysis.sources.get(meaning.origin)
        modifiers = Modifier.defaultLibrary * bool(source and is_standard(source))
        return TokenType.macro if meaning.origin == HOOK else TokenType.function, modifiers
    if isinstance(meaning, (Local, LoopIndex)):
        return TokenType.variable, Modifier.defaultLibrary * isinstance(meaning, LoopIndex)
    if isinstance(meaning, Constant):
        return TokenType.variable, Modifier.readonly
    if isinstance(meaning, (Scalar, Array)):
        return TokenType.parameter, Modifier.shared * (isinstance(meaning, Array) and meaning.space is Space.SHARED)
    return (TokenType.keyword, 0) if isinstance(meaning, (LocalList, Assignment, ConstantDeclaration)) else None


def _of_directive(file: File, whole: Token) -> Iterator[SemanticToken]:
    line, (start, end) = file.header_lines[whole], file.region(whole)
    yield SemanticToken(start, start + len("\\!"), TokenType.keyword)
    for word, part in line.parts.items():
        unit = file.unit_of(word)
        look = _in_code(file, word, index_of(unit)) if unit else _in_header(file, word, part)
        if look:
            yield SemanticToken(
                *file.region(word), look[0], look[1] | Modifier.declaration * (part is TokenRole.NEW_NAME)
            )
    if rest := file.text[file.region(line.directive.span).end : end].lstrip():
        yield SemanticToken(end - len(rest), end, TokenType.comment)


def _in_header(file: File, word: Token, part: TokenRole) -> _Style | None:
    if part is TokenRole.KERNEL_NAME:
        return TokenType.namespace, Modifier.declaration
    if part is TokenRole.LIBRARY:
        return TokenType.string if word.text[0] == '"' else TokenType.namespace, 0
    if part in (TokenRole.ELEMENT_TYPE, TokenRole.TILE_ROLE) or (
        part is TokenRole.NEW_NAME and word.key in file.header.types
    ):
        return TokenType.type, 0
    if is_number(word.text):
        return TokenType.number, 0
    return (TokenType.keyword, 0) if part in (TokenRole.KEYWORD, TokenRole.DATA) else _look(file, file.meaning_of(word))
