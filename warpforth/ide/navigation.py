"""Finds where a name is declared and where it is used, in a file and in the others that can see it."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import NamedTuple

from warpforth.cancellation import checkpoint
from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.header.overrides import OVERRIDABLE
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.resolved_tokens import Constant, Local, LoopIndex, NamedAddress, NamedValue, Placeholder
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide import records
from warpforth.ide.file import File
from warpforth.ide.libraries import included_file, included_source
from warpforth.ide.unit_index import index_of
from warpforth.ir.types import Array, Scalar
from warpforth.words import presence
from warpforth.words.arrays import SUFFIX_KEYS, ArrayWord
from warpforth.words.block_tiles import DeclaredWord
from warpforth.words.records import SEPARATOR, FieldWord


class SymbolKind(StrEnum):
    LOCAL = "local"
    WORD = "word"  # a definition, a `CONSTANT` or data
    HEADER = "header name"
    TYPE = "type"  # or a record
    FIELD = "field"


class Symbol(NamedTuple):
    """A declared name: a local, a word, a name in the header, a `type`, a record or a field."""

    kind: SymbolKind
    file: File  # the one that declares it
    declaration: Token
    record: str = ""  # for a field, the key of its record

    @property
    def identity(self) -> tuple[str, int]:
        """A key that is the same in every analysis, though a library has other tokens at each precision."""
        return self.file.path, self.file.region(self.declaration).start

    @property
    def is_exported(self) -> bool:
        """Whether other files can see the symbol."""
        line = self.file.header.declarations.get(self.record or self.declaration.key)
        is_offered = self.kind is not SymbolKind.LOCAL and line is not None and line.key in (*OVERRIDABLE, "record")
        return (self.kind is SymbolKind.WORD or is_offered) and self.file.is_library

    @property
    def exported_keys(self) -> list[str]:
        """The keys of the words by which other files refer to it."""
        key = self.declaration.key
        return self.keys_in(self.file) if self.kind is SymbolKind.TYPE and key in self.file.header.records else [key]

    def name_in(self, word: str) -> Region:
        """Returns the region of its name within a word that refers to it, such as the `X` of `X[]@`."""
        if self.kind is SymbolKind.FIELD:
            return Region(word.rfind(SEPARATOR) + 1, len(word))
        if self.kind is SymbolKind.TYPE and word.casefold() != self.declaration.key:
            return Region(0, word.rfind(SEPARATOR))
        return Region(0, len(word) - (len(word.casefold()) - len(self.declaration.key)))

    def keys_in(self, file: File) -> list[str]:
        """Returns the keys that may refer to the symbol in a file. A param or a record has its words' keys too."""
        name, types = self.declaration.key, self.file.header.named_types
        if self.kind is SymbolKind.FIELD:
            return [name, *(f"{prefix}{SEPARATOR}{name}" for prefix in (self.record, *file.header.types))]
        if self.kind is SymbolKind.TYPE and (dtype := types.get(name)):
            return [name, *(f"{name}{SEPARATOR}{field.name.casefold()}" for field in dtype.fields)]
        binding = self.file.header.scope.get(self.declaration.key) if self.kind is SymbolKind.HEADER else None
        suffixes = SUFFIX_KEYS if isinstance(binding, (Array, Placeholder)) else ()
        has_flag = binding is not None and self.declaration.key + presence.SUFFIX in self.file.header.flags
        return [name + suffix for suffix in ("", *suffixes, *[presence.SUFFIX] * has_flag)]


class Location(NamedTuple):
    """A region of a source, to go to."""

    source: Source
    region: Region


class Occurrence(NamedTuple):
    """A use or the declaration of a symbol."""

    file: File
    token: Token
    region: Region  # of the name alone: the `X` of `X[]@`
    is_declaration: bool


def symbol_of(file: File, token: Token) -> Symbol | None:
    """Returns the symbol that a token refers to or declares."""
    checkpoint()
    if token.kind is not TokenKind.WORD:  # a comment may stand where a header's name should
        return None
    meaning, definition, header = file.meaning_of(token), file.definitions.get(token.chunk), file.header
    if file.role_of(token) in (TokenRole.NEW_NAME, TokenRole.ELEMENT_TYPE) and token.key in header.named_types:
        return _type(file, token.key)
    if file.role_of(token) is TokenRole.FIELD_NAME:
        own = (each for each in records.fields_of(file) if each.name is token)
        return next((Symbol(SymbolKind.FIELD, file, token, each.record.key) for each in own), None)
    if member := records.member_named(file, token):
        found = records.declaration_of(file, member)
        return found and Symbol(SymbolKind.FIELD, found[0], found[1].name, found[1].record.key)
    if file.role_of(token) is TokenRole.OVERRIDDEN:
        return _overridden(file, token)
    if isinstance(meaning, Local):
        return Symbol(SymbolKind.LOCAL, file, meaning.token)
    if (definition and token is definition.name) or token in file.constants:
        return Symbol(SymbolKind.WORD, file, token)
    if isinstance(meaning, UserWord) and not meaning.is_hook:
        return _word(next((each for each in file.libraries if each.analysis.origin == meaning.origin), file), token)
    if isinstance(meaning, presence.PresenceFlag):
        return _declared(SymbolKind.HEADER, file, meaning.param.casefold())
    if isinstance(meaning, DeclaredWord):
        return _header_name(file, token)
    if isinstance(meaning, (Scalar, Array, ArrayWord, Constant, NamedAddress, NamedValue, UserWord, Placeholder)):
        return _header_name(file, token) or _constant_or_placeholder(file, token)
    return None


def symbols_in(file: File, token: Token) -> list[Symbol]:
    """Returns every symbol that a token names, in order. A field's word names its record, or a `type`, first."""
    is_a_field = isinstance(file.meaning_of(token), FieldWord)
    prefix = _type(file, token.key.rpartition(SEPARATOR)[0]) if is_a_field else None
    return list(filter(None, (prefix, symbol_of(file, token))))


def _type(file: File, key: str) -> Symbol | None:
    owner = file if key in file.header.types else records.declaring_file(file, key)
    return _declared(SymbolKind.TYPE, owner, key) if owner else None


def _overridden(file: File, token: Token) -> Symbol | None:
    line = file.header_line_of(token)
    library = included_file(file, line.directive) if line else None
    if library is None or token.key not in library.header.declarations:
        return None
    return _declared(SymbolKind.TYPE if token.key in library.header.types else SymbolKind.HEADER, library, token.key)


def _word(declaring_file: File, token: Token) -> Symbol | None:
    name = declaring_file.analysis.entries.names.get(token.key)
    return Symbol(SymbolKind.WORD, declaring_file, name) if name else None


def _header_name(file: File, token: Token) -> Symbol | None:
    keys = [token.key]
    if isinstance(file.meaning_of(token), (ArrayWord, Placeholder)):
        keys += [token.key.removesuffix(suffix) for suffix in SUFFIX_KEYS]
    for key in keys:
        if key in file.header.scope and key in file.header.declarations:
            return _declared(SymbolKind.HEADER, file, key)
    return None


def _declared(kind: SymbolKind, file: File, key: str) -> Symbol:
    """Returns a name of the header, which a kernel may have inherited from the shared part."""
    shared = file.shared
    return Symbol(
        kind,
        shared if shared and key in shared.header.declarations else file,
        file.header.declarations[key].arguments[0],
    )


def _constant_or_placeholder(file: File, token: Token) -> Symbol | None:
    """Finds a symbol by its name, for a meaning that does not say which file it is from.

    A placeholder stands for a wrong declaration, or for a name that is used above its declaration.
    """
    own = _word(file, token)
    sees_only_above = token.chunk.is_definition or token in file.constant_meanings
    if own and not (sees_only_above and file.region(token) < file.region(own.declaration)):
        return own
    library = next((each for each in reversed(file.libraries) if token.key in each.analysis.exports), None)
    if library:
        return _word(library, token)
    library = next((each for each in reversed(file.libraries) if token.key in each.analysis.offered_constants), None)
    return _declared(SymbolKind.HEADER, library, token.key) if library else own


def tokens_named(file: File, keys: Collection[str]) -> Iterator[Token]:
    """Yields each word in a file, or in its directives, that has one of these keys."""
    for chunk in file.analysis.layout.chunks:
        text = chunk.text.casefold()
        if any(key in text for key in keys):
            for token in chunk.tokens:
                words = file.header_lines[token].roles if token.kind is TokenKind.DIRECTIVE else [token]
                yield from (word for word in words if word.key in keys and word.kind is TokenKind.WORD)


def name_within(file: File, token: Token, symbol: Symbol) -> Region:
    """Returns the region of a symbol's name within a token, such as the `X` of `X[]@`."""
    start, within = file.region(token).start, symbol.name_in(token.text)
    return Region(start + within.start, start + within.end)


def occurrences(file: File, symbol: Symbol) -> list[Occurrence]:
    """Returns the uses and the declaration of a symbol in one file, in the order of the text."""
    found, identity = [], symbol.identity
    for token in tokens_named(file, set(symbol.keys_in(file))):
        for other in (each for each in symbols_in(file, token) if each.identity == identity):
            found.append(Occurrence(file, token, name_within(file, token, other), token is other.declaration))
    return found


def declaration_at(file: File, offset: int) -> Location | None:
    """Finds the declaration of the name at an offset: for a loop index its `DO`, and for an `include` the file."""
    if (token := file.token_at(offset)) is None:
        return None
    line = file.header_line_of(token)
    is_in_an_override = line and any(token is each.name or token in each.code for each in line.directive.overrides)
    if line and not is_in_an_override and (source := included_source(file, line.directive)):
        return Location(source, Region(0, 0))
    if isinstance(meaning := file.meaning_of(token), LoopIndex):
        return Location(file.analysis.source, file.region(meaning.opener))
    symbol = symbol_at(file, offset)
    return Location(symbol.file.analysis.source, symbol.file.region(symbol.declaration)) if symbol else None


def symbol_at(file: File, offset: int) -> Symbol | None:
    token = file.token_at(offset)
    if token is None or not (symbols := symbols_in(file, token)):
        return None
    return next((each for each in symbols if offset <= name_within(file, token, each).end), symbols[-1])


def matching_words_at(file: File, offset: int) -> list[Token]:
    """Returns the words to highlight with the one at an offset.

    They are the words of its control structure, a definition's two ends, or a loop's words and the uses of its index.
    """
    token = file.token_at(offset)
    unit = file.unit_of(token) if token else None
    if token is None or unit is None:
        return [token] if token and token.kind is TokenKind.WORD else []
    definition, meaning = file.definitions.get(token.chunk), file.meaning_of(token)
    if definition and definition.is_closed and token in (ends := [token.chunk.tokens[0], token.chunk.tokens[-1]]):
        return ends
    structures = index_of(unit).structures
    if isinstance(meaning, LoopIndex):
        uses = (
            each
            for each, other in unit.parse.resolved
            if isinstance(other, LoopIndex) and other.opener is meaning.opener
        )
        return sorted([*structures[meaning.opener], *uses], key=file.region)
    # With no answer, an editor would match by text, and take every `\!` for a `!`.
    return structures.get(token, [token] if token.kind is TokenKind.WORD else [])
