"""What a word of the text refers to, in a form that can be compared between two versions of a file."""

from typing import NamedTuple

from warpforth.frontend.syntax.resolved_tokens import NAMING, LocalList, LoopIndex
from warpforth.frontend.syntax.tokens import Token
from warpforth.ide.file import File
from warpforth.ide.navigation import SymbolKind, symbol_of
from warpforth.ide.unit_index import index_of
from warpforth.words import VOCABULARY
from warpforth.words.word import Word


class Place(NamedTuple):
    """Where a token starts. `path` is any name of its file."""

    path: str
    offset: int


class Referent(NamedTuple):
    """What a word refers to.

    `place` is that of a name's declaration or, for a control word or a loop index, of its structure's first word.
    `word` is the key of a number or a built-in word, or the suffix of an array's word.
    """

    place: Place | None
    word: str = ""


def place_of(file: File, token: Token) -> Place:
    return Place(file.analysis.source.name, file.region(token).start)


def built_in(word: Word, structure: Place | None = None) -> Referent:
    return Referent(structure, word.name.casefold())


def referent_of(file: File, token: Token) -> Referent | None:
    """Returns what a word refers to, or None for a word that is unknown or is only syntax."""
    meaning = file.meaning_of(token)
    if isinstance(meaning, (int, float, LocalList, *NAMING)):
        return Referent(None, token.key)
    if isinstance(meaning, LoopIndex):
        return Referent(place_of(file, meaning.opener))
    if isinstance(meaning, Word) and VOCABULARY.get(token.key) is meaning:
        structure = index_of(unit).structures.get(token) if (unit := file.unit_of(token)) else None
        return built_in(meaning, place_of(file, structure[0]) if structure else None)
    if isinstance(meaning, Word) and token.key.startswith(meaning.name.casefold() + " "):  # a string
        return Referent(None, token.key)
    if (symbol := symbol_of(file, token)) is None:
        return None
    declaration = symbol.declaration
    if symbol.kind is SymbolKind.FIELD:
        return Referent(place_of(symbol.file, declaration))
    if declaration is token and symbol.kind is SymbolKind.WORD:
        # A definition that another declaration hides is out of reach, even if nothing in this file calls it.
        declaration = file.analysis.entries.names.get(token.key, token)
        if token.key in file.header.scope and (hiding := file.header.declarations.get(token.key)):
            declaration = hiding.arguments[0]
    return Referent(place_of(symbol.file, declaration), token.key[len(declaration.key) :])
