"""Semantic highlighting. It needs the checker's results, since any name can be redefined."""

from collections.abc import Iterator
from enum import IntEnum, IntFlag
from typing import NamedTuple

from warpforth.cancellation import checkpoint
from warpforth.diagnostics.source import Region
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.program.includes import is_standard
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax import ptx_lines
from warpforth.frontend.syntax.literals import is_number
from warpforth.frontend.syntax.resolved_tokens import (
    NAMING,
    Constant,
    Local,
    LocalList,
    LoopIndex,
    Meaning,
    NamedAddress,
    NamedValue,
)
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide.file import File
from warpforth.ide.parts import Parts
from warpforth.ide.unit_index import UnitIndex, index_of
from warpforth.ide.unused_names import unused_params, unused_words
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.types import Array, Scalar, Space
from warpforth.words import control
from warpforth.words.arrays import ArrayWord
from warpforth.words.block_tiles import DeclaredWord
from warpforth.words.presence import PresenceFlag
from warpforth.words.records import SEPARATOR, FieldWord
from warpforth.words.word import Word

_KEYWORDS = frozenset([*control.WORDS, control.UNROLL])
_SYNTAX = frozenset(word.name for word in control.SYNTAX)


class TokenType(IntEnum):
    """The token types, named as in the Language Server Protocol."""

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
    property = 10


class Modifier(IntFlag):
    """The token modifiers, named as the server's legend sends them."""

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
_PTX_PARTS: dict[str | None, TokenType] = {"register": TokenType.variable, "comment": TokenType.comment}


def semantic_tokens(parts: Parts, region: Region) -> Iterator[SemanticToken]:
    """Classifies the tokens in a region, in the order of the text. A comment may span lines."""
    for file, share in parts.within(region):
        yield from _of_part(file, share, unused_words(file, parts))


def _of_part(file: File, region: Region, unused: set[str]) -> Iterator[SemanticToken]:
    analysis, idle_params = file.analysis, set(unused_params(file))
    for chunk in file.chunks_in(region):
        checkpoint()
        definition = file.definitions.get(chunk)
        index = index_of(definition.unit if definition else analysis.main)
        base = analysis.offsets[chunk]
        for position in file.token_positions(chunk, region):
            token = chunk.tokens[position]
            start, end = base + token.start, base + token.end
            if token.kind is TokenKind.DIRECTIVE:
                yield from _of_directive(file, token, idle_params)
            elif token.kind is TokenKind.PTX:
                yield from _of_ptx(token, start)
            elif definition and token is definition.name:
                yield SemanticToken(start, end, TokenType.function, _declaration(is_unused=token.key in unused))
            elif token in file.constants:
                modifiers = _declaration(is_unused=token.key in unused)
                if not file.constants[token].is_data:
                    modifiers |= Modifier.readonly
                yield SemanticToken(start, end, TokenType.variable, modifiers)
            elif style := _style_in_code(file, token, index):
                yield from _of_word(token, start, *style)


def _of_word(word: Token, start: int, token_type: TokenType, modifiers: int) -> Iterator[SemanticToken]:
    """Gives a word its style. A field's word has two parts, of which the first is a type."""
    end = start + word.end - word.start
    if token_type is TokenType.property and (dot := word.text.rfind(SEPARATOR)) > 0:
        yield SemanticToken(start, start + dot, TokenType.type)
        start += dot + 1
    if start < end:
        yield SemanticToken(start, end, token_type, modifiers)


def _of_ptx(line: Token, start: int) -> Iterator[SemanticToken]:
    """Classifies a `\\! ptx` line. Its text is a string, apart from its registers and its comments."""
    head = ptx_lines.head_of(line)
    yield SemanticToken(start, start + len(head[0].rstrip()), TokenType.keyword)
    done = head.end()
    for part in ptx_lines.PARTS.finditer(line.text, done):
        if token_type := _PTX_PARTS.get(part.lastgroup):
            if done < part.start():
                yield SemanticToken(start + done, start + part.start(), TokenType.string)
            yield SemanticToken(start + part.start(), start + part.end(), token_type)
            done = part.end()
    if done < len(line.text):
        yield SemanticToken(start + done, start + len(line.text), TokenType.string)


def _declaration(*, is_unused: bool) -> int:
    return Modifier.declaration | Modifier.unused if is_unused else Modifier.declaration


def _style_in_code(file: File, token: Token, index: UnitIndex) -> _Style | None:
    if token.kind is not TokenKind.WORD:
        return TokenType.comment, 0
    meaning = index.meanings.get(token)
    if isinstance(meaning, Word) and " " in token.text:  # a string
        return TokenType.string, 0
    if isinstance(meaning, Local) and token is meaning.token:
        return TokenType.variable, _declaration(is_unused=meaning in index.unused_locals)
    if meaning is None:  # the end of a list of locals, or what follows `--` in one
        return TokenType.keyword if token.text in _SYNTAX else TokenType.comment, 0
    return _style_of(file, meaning)


def _style_of(file: File, meaning: Meaning | None) -> _Style | None:
    if isinstance(meaning, PresenceFlag):
        return TokenType.parameter, 0
    if isinstance(meaning, ArrayWord):
        return _style_of(file, meaning.array)
    if isinstance(meaning, FieldWord):
        return TokenType.property, 0
    if isinstance(meaning, DeclaredWord):
        return TokenType.parameter, 0 if isinstance(meaning.declared, BlockRole) else Modifier.shared
    if isinstance(meaning, Word):
        return (TokenType.keyword, 0) if meaning in _KEYWORDS else (TokenType.function, Modifier.defaultLibrary)
    if isinstance(meaning, (int, float)):
        return TokenType.number, 0
    if isinstance(meaning, UserWord):
        source = file.analysis.sources.get(meaning.origin)
        modifiers = Modifier.defaultLibrary if source and is_standard(source.name) else 0
        return TokenType.macro if meaning.is_hook else TokenType.function, modifiers
    if isinstance(meaning, (Local, LoopIndex)):
        return TokenType.variable, Modifier.defaultLibrary if isinstance(meaning, LoopIndex) else 0
    if isinstance(meaning, (Constant, NamedAddress)):
        return TokenType.variable, Modifier.readonly
    if isinstance(meaning, NamedValue) or (isinstance(meaning, Array) and meaning.is_data):
        return TokenType.variable, 0
    if isinstance(meaning, (Scalar, Array)):
        return TokenType.parameter, Modifier.shared if isinstance(
            meaning, Array
        ) and meaning.space is Space.SHARED else 0
    return (TokenType.keyword, 0) if isinstance(meaning, (LocalList, *NAMING)) else None


def _of_directive(file: File, whole: Token, unused: set[Token]) -> Iterator[SemanticToken]:
    line, (start, end) = file.header_lines[whole], file.region(whole)
    yield SemanticToken(start, start + len("\\!"), TokenType.keyword)
    for word, role in line.roles.items():
        unit = file.unit_of(word)
        style = _style_in_code(file, word, index_of(unit)) if unit else _style_in_header(file, word, role)
        if style:
            token_type, modifiers = style
            if role is TokenRole.NEW_NAME:
                modifiers |= _declaration(is_unused=word in unused)
            yield from _of_word(word, file.region(word).start, token_type, modifiers)
    if rest := file.text[file.region(line.directive.span).end : end].lstrip():
        yield SemanticToken(end - len(rest), end, TokenType.comment)


def _style_in_header(file: File, word: Token, role: TokenRole) -> _Style | None:
    if role is TokenRole.KERNEL_NAME:
        return TokenType.namespace, Modifier.declaration
    if role in (TokenRole.FIELD_NAME, TokenRole.FIELD_REFERENCE):
        return TokenType.property, Modifier.declaration if role is TokenRole.FIELD_NAME else 0
    if role is TokenRole.OVERRIDDEN:
        return TokenType.variable, Modifier.readonly
    if role in (TokenRole.LIBRARY, TokenRole.STRING):
        return TokenType.string if word.text[0] in '"@' else TokenType.namespace, 0
    if role in (TokenRole.ELEMENT_TYPE, TokenRole.TILE_ROLE) or (
        role is TokenRole.NEW_NAME and word.key in file.header.named_types
    ):
        return TokenType.type, 0
    if is_number(word.text):
        return TokenType.number, 0
    return (
        (TokenType.keyword, 0)
        if role in (TokenRole.KEYWORD, TokenRole.DATA)
        else _style_of(file, file.meaning_of(word))
    )
