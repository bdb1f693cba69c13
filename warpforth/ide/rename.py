"""Renames a word, a local, a header name, a field or a kernel, unless that would change what anything means."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth import dtypes
from warpforth.diagnostics.source import Region
from warpforth.frontend.header.declarations import split_tile
from warpforth.frontend.header.records import why_not_a_part
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.header.syntax import SYNTAX
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.project import index
from warpforth.frontend.project.files import identity
from warpforth.frontend.project.workspace import Workspace
from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.local_lists import SPECIFIERS
from warpforth.frontend.syntax.parser import why_not_a_name
from warpforth.frontend.syntax.tokens import TokenKind, detached_span
from warpforth.ide import records
from warpforth.ide.navigation import Symbol, SymbolKind, name_within, occurrences, symbol_at
from warpforth.ide.parts import Parts
from warpforth.ide.refactor.comparison import ChangedMeaningError, file_name, line_at
from warpforth.ide.refactor.referents import Referent, place_of, referent_of
from warpforth.ide.refactor.rewrite import Piece, RefusedError, Rewrite, Splice
from warpforth.ide.refactor.verifier import has_a_file, source_of, verify
from warpforth.ide.references import words_elsewhere
from warpforth.text import quoted
from warpforth.words.records import SEPARATOR, FieldWord


class Name(NamedTuple):
    """A name that can be changed, at one of its uses. A kernel's name has no symbol."""

    region: Region
    symbol: Symbol | None


def name_at(parts: Parts, offset: int) -> Name | None:
    """Finds the name at an offset. Raises `RefusedError` if it belongs to the standard library."""
    file = parts.at(offset)
    if (token := file.token_at(offset)) is None:
        return None
    if file.role_of(token) is TokenRole.KERNEL_NAME:
        return Name(file.region(token), None)
    if (symbol := symbol_at(file, offset)) is None:
        return None
    if symbol.file.is_standard:
        raise RefusedError(f"{quoted(symbol.declaration.text)} belongs to the standard library")
    return Name(name_within(file, token, symbol), symbol)


def rename(workspace: Workspace, checked: CheckedFile, offset: int, name: str) -> list[Rewrite]:
    """Returns the edits, once for each file, that rename the name at an offset. Raises `RefusedError`."""
    project = workspace.project
    if project.has_new_includes(checked):  # the places in a closed library must be those on disk now
        checked = project.check(checked.source.text, checked.source.name, previous=checked)
    if (old := name_at(parts := Parts(checked), offset)) is None:
        raise RefusedError("there is no name of yours here")
    if reason := _why_not(old.symbol, name):
        raise RefusedError(f"{quoted(name)} cannot be a name: {reason}")
    symbol = old.symbol
    if symbol and (library := symbol.file.analysis.source) is not checked.source:
        parts = Parts(project.check(library.text, library.name))
        symbol = symbol_at(parts[0], symbol.file.region(symbol.declaration).start)
        assert symbol
    rewrites = list(_rewrites(workspace, parts, symbol, name)) if symbol else []
    try:
        rewrites = rewrites or [Rewrite(checked.source, [Splice(old.region, [Piece(name)])])]
        verify(workspace, parts.checked, rewrites)
    except ChangedMeaningError as error:
        raise RefusedError(_conflict(error, name, names_file=bool(symbol and symbol.is_exported))) from None
    except RefusedError as error:
        raise RefusedError(f"{quoted(name)} cannot be a name here: {error}") from None
    return rewrites


def _why_not(symbol: Symbol | None, name: str) -> str | None:
    """Returns the reason why a symbol, or with None a kernel, can nowhere have this name."""
    tokens = tokens_within(detached_span(name))
    if [(token.kind, token.text) for token in tokens] != [(TokenKind.WORD, name)] or name[0] == "(":
        return "a name is one word, and does not start a comment"
    if symbol is None:
        return None
    if symbol.kind is SymbolKind.LOCAL and name.casefold() in SPECIFIERS:
        return "it gives the type of a local"
    is_reserved = name.casefold() in SYNTAX["block"].modifiers or name.casefold().partition("[")[0] in dtypes.ELEMENTS
    if symbol.kind in (SymbolKind.HEADER, SymbolKind.TYPE) and is_reserved:
        return "it has a meaning of its own in the header"
    if symbol.kind is SymbolKind.FIELD or symbol.declaration.key in symbol.file.header.records:
        return why_not_a_part(name)
    if symbol.kind is SymbolKind.TYPE and split_tile(tokens[0], ()):
        return "it is spelt as a tile's type"
    return why_not_a_name(name)


def _rewrites(workspace: Workspace, parts: Parts, symbol: Symbol, name: str) -> Iterator[Rewrite]:
    """Yields the edits of the file that declares a symbol, and then those of its includers, which the index finds."""
    declaration, splices = place_of(symbol.file, symbol.declaration), []
    fields = {each.name.key: each.name for each in records.fields_of(symbol.file) if each.record is symbol.declaration}

    def splice(start: int, word: str, means: Referent | None) -> Splice:
        """The edit of one word. It starts with the word, since that is where its meaning is verified."""
        within = symbol.name_in(word)
        return Splice(Region(start, start + within.end), [Piece(word[: within.start] + name, means)])

    # The shared part's names reach every kernel.
    for part in parts if symbol.file.shared is None else [symbol.file]:
        for use in occurrences(part, symbol):
            means = Referent(declaration, use.token.key[len(symbol.declaration.key) :])
            if isinstance(part.meaning_of(use.token), FieldWord):
                splices.append(splice(part.region(use.token).start, use.token.text, referent_of(part, use.token)))
            else:
                splices.append(Splice(use.region, [Piece(name, means)]))
    yield Rewrite(parts.checked.source, splices)
    if not (symbol.is_exported and has_a_file(declaration.path)):
        return
    library, words = identity(declaration.path), words_elsewhere(symbol, workspace)
    files = [file for file in workspace.distinct_files() if file.id in words and file.id != library]
    for done, file in enumerate(files):
        workspace.progress(done, len(files))
        source = source_of(workspace, file)
        text = source.text.removeprefix("\ufeff")
        splices = []
        for start, key in words[file.id]:
            # A field's word refers to the field, even where it is the record that is renamed.
            meant = fields.get(key.partition(SEPARATOR)[2], symbol.declaration)
            word = text[slice(*index.name_at(text, start, key))]
            splices.append(splice(start, word, Referent(place_of(symbol.file, meant))))
        yield Rewrite(source, splices)


def _conflict(error: ChangedMeaningError, name: str, *, names_file: bool) -> str:
    """Says where the new name would hide another, or be hidden."""
    source, now = error.source, error.now
    if now is None:
        return f"{quoted(name)} cannot be a name here: {error}"
    if not error.is_written:
        place = line_at(source, error.offset, names_file=names_file)
    elif identity(now.path) == identity(source.name):
        place = line_at(source, now.offset, names_file=names_file)
    else:
        place = f"in {file_name(now.path)}, which {file_name(source.name)} includes"
    return f"{quoted(name)} already means something else {place}"
