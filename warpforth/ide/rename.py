"""Renames a word, a local or a header name, unless that would change what anything means."""

from collections.abc import Sequence
from pathlib import PurePath

from warpforth import dtypes
from warpforth.frontend.header.declarations import split_tile
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.header.syntax import SYNTAX, Form
from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.local_lists import SPECIFIERS
from warpforth.frontend.syntax.parser import why_not_a_name
from warpforth.frontend.syntax.resolved_tokens import Local
from warpforth.frontend.syntax.tokens import TokenKind, detached_span
from warpforth.ide.file import Edit, File
from warpforth.ide.navigation import Occurrence, Symbol, SymbolKind, occurrences, symbol_of, tokens_named
from warpforth.text import quoted


class RenameError(Exception):
    """A rename is refused. The message says why."""


def require_renameable(symbol: Symbol) -> None:
    """Raises `RenameError` if a symbol belongs to the standard library."""
    if symbol.file.is_standard:
        raise RenameError(f"{quoted(symbol.declaration.text)} belongs to the standard library")


def rename(symbol: Symbol, name: str, files: Sequence[File]) -> dict[File, list[Edit]]:
    """Returns the edits that rename a symbol, by file. `files` are all that can see it. Raises `RenameError`."""
    require_renameable(symbol)
    uses = {file: occurrences(file, symbol) for file in files}
    if reason := _why_not(symbol, name, uses[symbol.file]):
        raise RenameError(f"{quoted(name)} cannot be a name: {reason}")
    for file in files if name.casefold() != symbol.declaration.key else ():
        if place := _conflict(file, symbol, name, uses[file]):
            raise RenameError(f"{quoted(name)} already means something else {place}")
    return {file: [Edit(use.region, name) for use in found] for file, found in uses.items() if found}


def _why_not(symbol: Symbol, name: str, uses: Sequence[Occurrence]) -> str | None:
    """Returns the reason why a symbol cannot have this name, or None."""
    tokens = tokens_within(detached_span(name))
    if [(token.kind, token.text) for token in tokens] != [(TokenKind.WORD, name)] or name[0] == "(":
        return "a name is one word, and does not start a comment"
    if symbol.kind is SymbolKind.LOCAL and name.casefold() in SPECIFIERS:
        return "it gives the type of a local"
    if symbol.kind in (SymbolKind.HEADER, SymbolKind.TYPE):
        if name.casefold() in SYNTAX["block"].modifiers or name.casefold().partition("[")[0] in dtypes.ELEMENTS:
            return "it has a meaning of its own in the header"
        if set(name) & set("[],") and any(map(_is_inside_a_type, uses)):
            return "it stands in a type, where brackets and commas divide names"
    if symbol.kind is SymbolKind.TYPE:
        if split_tile(tokens[0], ()):
            return "it is spelt as a tile's type"
        if "." in name and any(map(_is_inside_a_tile, uses)):
            return "it stands in a tile's type, where a dot ends the name"
    return why_not_a_name(name)


def _is_inside_a_tile(use: Occurrence) -> bool:
    line = use.file.header_line_of(use.token)
    return line is not None and TokenRole.TILE_ROLE in line.roles.values()


def _is_inside_a_type(use: Occurrence) -> bool:
    line = use.file.header_line_of(use.token)
    return line is not None and line.directive.takes(Form.TYPE) and line.roles[use.token] is not TokenRole.NEW_NAME


def _conflict(file: File, symbol: Symbol, name: str, uses: Sequence[Occurrence]) -> str | None:
    """Describes a place in a file where the new name would hide another or be hidden, if there is one."""
    key, is_declaring_file = name.casefold(), file is symbol.file
    if symbol.kind in (SymbolKind.HEADER, SymbolKind.TYPE) and (other_line := file.header.declarations.get(key)):
        return f"on line {file.analysis.position(other_line.span)[0]}"
    if symbol.kind is SymbolKind.TYPE:
        return None  # code sees no types
    units = {file.unit_of(use.token) for use in uses} - {None}
    for other in tokens_named(file, symbol.keys_under(name)):
        meaning, owner = file.meaning_of(other), symbol_of(file, other)
        if meaning is None and file.header_line_of(other):
            continue
        if not uses and owner and owner.file is file:
            continue  # a file's own names hide a library's
        # If either name is a local, the two conflict only within that local's unit.
        if file.unit_of(other) in units or not (symbol.kind is SymbolKind.LOCAL or isinstance(meaning, Local)):
            line = f"on line {file.analysis.position(other)[0]}"
            return f"{line} of {_named(file)}" if symbol.is_exported else line
    # Another of the user's libraries may hide the symbol's new name, even if this file never mentions that name.
    others = (each for each in file.libraries if uses and not is_declaring_file and not each.is_standard)
    hiding = next((each for each in others if key in each.analysis.exports), None)
    return f"in {_named(hiding)}, which {_named(file)} includes" if hiding else None


def _named(file: File) -> str:
    return quoted(PurePath(file.path).name)
