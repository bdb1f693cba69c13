"""Where a name is declared, and where it is used."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from warpforth.frontend.lexer import Token, TokenKind
from warpforth.frontend.steps import Gap, Index, Local
from warpforth.frontend.summary import UserWord
from warpforth.ide.file import File
from warpforth.ide.units import index_of
from warpforth.ir.types import Array, Scalar


class Category(StrEnum):
    LOCAL = "local"
    WORD = "word"
    HEADER = "header name"


class Symbol(NamedTuple):
    category: Category
    declaration: Token


def symbol_of(file: File, token: Token) -> Symbol | None:
    meaning, definition = file.meaning_of(token), file.definitions.get(token.chunk)
    if isinstance(meaning, Local):
        return Symbol(Category.LOCAL, meaning.token)
    if definition and token is definition.name:
        return Symbol(Category.WORD, token)
    # A gap is a name whose declaration is wrong, or a word that is used above its definition.
    if isinstance(meaning, (Scalar, Array, Gap)) and (directive := file.header.declarations.get(token.key)):
        return Symbol(Category.HEADER, directive.arguments[0])
    if isinstance(meaning, (UserWord, Gap)) and (word := file.words.get(token.key)) and word.name:
        return Symbol(Category.WORD, word.name)
    return None


def spelt_like(file: File, key: str) -> Iterator[Token]:
    for chunk in file.analysis.layout.chunks:
        if key in chunk.text.casefold():
            for token in chunk.tokens:
                words = file.directives[token].arguments if token.kind is TokenKind.DIRECTIVE else [token]
                yield from (word for word in words if word.key == key and word.kind is TokenKind.WORD)


def occurrences(file: File, symbol: Symbol) -> list[Token]:
    """The declaration too, in the order of the text."""
    return [token for token in spelt_like(file, symbol.declaration.key) if symbol_of(file, token) == symbol]


def declaration_at(file: File, offset: int) -> Token | None:
    """For a loop index, its `DO`."""
    if (token := file.token_at(offset)) is None:
        return None
    if isinstance(meaning := file.meaning_of(token), Index):
        return meaning.opener
    symbol = symbol_of(file, token)
    return symbol.declaration if symbol else None


def symbol_at(file: File, offset: int) -> Symbol | None:
    token = file.token_at(offset)
    return symbol_of(file, token) if token else None


def partners_at(file: File, offset: int) -> list[Token]:
    """The words that belong together: a structure's, a definition's two ends, or a loop's and its index's."""
    token = file.token_at(offset)
    unit = file.unit_of(token) if token else None
    if token is None or unit is None:
        return [token] if token and token.kind is TokenKind.WORD else []
    definition, meaning = file.definitions.get(token.chunk), file.meaning_of(token)
    if definition and definition.is_closed and token in (ends := [token.chunk.tokens[0], token.chunk.tokens[-1]]):
        return ends
    structures = index_of(unit).structures
    if isinstance(meaning, Index):
        uses = (each for each, other in unit.parse.steps if isinstance(other, Index) and other.opener is meaning.opener)
        return sorted([*structures[meaning.opener], *uses], key=file.region)
    # With no answer, an editor would match by text, and take every `\!` for a `!`.
    return structures.get(token, [token] if token.kind is TokenKind.WORD else [])
