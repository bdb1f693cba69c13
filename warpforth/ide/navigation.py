"""Where a name is declared, and where it is used, in a file and in those that it shares a library with."""

from collections.abc import Collection, Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.summary import HOOK, UserWord
from warpforth.frontend.syntax.resolved_tokens import Constant, Local, LoopIndex, Placeholder
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide.file import File
from warpforth.ide.header_lines import TokenRole
from warpforth.ide.libraries import included_source
from warpforth.ide.unit_index import index_of
from warpforth.ir.types import Array, Scalar
from warpforth.words.arrays import SUFFIXES, ArrayWord


class SymbolKind(StrEnum):
    LOCAL = "local"
    WORD = "word"  # a definition or a `CONSTANT`
    HEADER = "header name"
    TYPE = "type"


class Symbol(NamedTuple):
    kind: SymbolKind
    file: File  # the one that declares it
    declaration: Token

    @property
    def identity(self) -> tuple[str, int]:
        """Each file has its own copy of a library's tokens, so they are told by their place."""
        return self.file.path, self.file.region(self.declaration).start

    @property
    def is_exported(self) -> bool:
        return self.kind is SymbolKind.WORD and self.file.header.kernel is None

    def spellings(self, name: str) -> list[str]:
        """The keys that would stand for it under this name: an array has its words too."""
        binding = self.file.header.scope.get(self.declaration.key) if self.kind is SymbolKind.HEADER else None
        suffixes = SUFFIXES if isinstance(binding, (Array, Placeholder)) else ()
        return [name.casefold() + suffix for suffix in ("", *suffixes)]


class Target(NamedTuple):
    source: Source
    region: Region


class Occurrence(NamedTuple):
    file: File
    token: Token
    region: Region  # of the name alone: the `X` of `X[]@`
    is_declaration: bool


def symbol_of(file: File, token: Token) -> Symbol | None:
    if token.kind is not TokenKind.WORD:  # a comment may stand where a header's name should
        return None
    meaning, definition, header = file.meaning_of(token), file.definitions.get(token.chunk), file.header
    if file.role_of(token) in (TokenRole.NEW_NAME, TokenRole.ELEMENT_TYPE) and token.key in header.types:
        return Symbol(SymbolKind.TYPE, file, header.declarations[token.key].arguments[0])
    if isinstance(meaning, Local):
        return Symbol(SymbolKind.LOCAL, file, meaning.token)
    if (definition and token is definition.name) or token in file.constants:
        return Symbol(SymbolKind.WORD, file, token)
    if isinstance(meaning, UserWord) and meaning.origin != HOOK:
        return _word(
            next((each for each in file.libraries if each.analysis.source.name == meaning.origin), file), token
        )
    if isinstance(meaning, (Scalar, Array, ArrayWord, Constant, UserWord, Placeholder)):
        return _header_name(file, token) or _constant_or_gap(file, token)
    return None


def _word(home: File, token: Token) -> Symbol | None:
    name = home.analysis.entries.names.get(token.key)
    return Symbol(SymbolKind.WORD, home, name) if name else None


def _header_name(file: File, token: Token) -> Symbol | None:
    keys = [token.key]
    if isinstance(file.meaning_of(token), (ArrayWord, Placeholder)):
        keys += [token.key.removesuffix(suffix) for suffix in SUFFIXES]
    for key in keys:
        if key in file.header.scope and (directive := file.header.declarations.get(key)):
            return Symbol(SymbolKind.HEADER, file, directive.arguments[0])
    return None


def _constant_or_gap(file: File, token: Token) -> Symbol | None:
    """Neither says which file it is from. A gap is a wrong declaration, or a name that is used above its own."""
    own = _word(file, token)
    sees_only_above = token.chunk.is_definition or token in file.constant_meanings
    if own and not (sees_only_above and file.region(token) < file.region(own.declaration)):
        return own
    library = next((each for each in reversed(file.libraries) if token.key in each.analysis.exports), None)
    return _word(library, token) if library else own


def tokens_named(file: File, keys: Collection[str]) -> Iterator[Token]:
    for chunk in file.analysis.layout.chunks:
        text = chunk.text.casefold()
        if any(key in text for key in keys):
            for token in chunk.tokens:
                words = file.header_lines[token].parts if token.kind is TokenKind.DIRECTIVE else [token]
                yield from (word for word in words if word.key in keys and word.kind is TokenKind.WORD)


def name_within(file: File, token: Token, symbol: Symbol) -> Region:
    start, end = file.region(token)
    return Region(start, end - (len(token.key) - len(symbol.declaration.key)))


def occurrences(file: File, symbol: Symbol) -> list[Occurrence]:
    """The declaration too, in the order of the text."""
    found, identity = [], symbol.identity
    for token in tokens_named(file, symbol.spellings(symbol.declaration.text)):
        if (other := symbol_of(file, token)) and other.identity == identity:
            found.append(Occurrence(file, token, name_within(file, token, other), token is other.declaration))
    return found


def files_that_see(symbol: Symbol, files: Iterable[File]) -> list[File]:
    """Those of `files`, and of their libraries, that can see the symbol. Each comes once, and its home first."""
    home = symbol.file
    found = {home.path: home}
    for file in files if symbol.is_exported else ():
        for each in (file, *file.libraries):
            if each.path not in found and any(library.path == home.path for library in each.libraries):
                found[each.path] = each
    return list(found.values())


def declaration_at(file: File, offset: int) -> Target | None:
    """For a loop index, its `DO`. For an `include`, the file."""
    if (token := file.token_at(offset)) is None:
        return None
    if (line := file.header_line_of(token)) and (source := included_source(file, line.directive)):
        return Target(source, Region(0, 0))
    if isinstance(meaning := file.meaning_of(token), LoopIndex):
        return Target(file.analysis.source, file.region(meaning.opener))
    symbol = symbol_of(file, token)
    return Target(symbol.file.analysis.source, symbol.file.region(symbol.declaration)) if symbol else None


def symbol_at(file: File, offset: int) -> Symbol | None:
    token = file.token_at(offset)
    return symbol_of(file, token) if token else None


def matching_words_at(file: File, offset: int) -> list[Token]:
    """The words that belong together: a structure's, a definition's two ends, or a loop's and its index's."""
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
