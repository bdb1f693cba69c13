"""Renames a word, a local or a header name, unless that would change what anything means."""

from warpforth.frontend.lexer import Chunk, Span, TokenKind, tokens_within
from warpforth.frontend.parser import why_not_a_name
from warpforth.frontend.source import quoted
from warpforth.frontend.steps import Local
from warpforth.ide.file import Edit, File
from warpforth.ide.navigation import Category, Symbol, occurrences, spelt_like


class RenameError(Exception):
    """Says why not."""


def rename(file: File, symbol: Symbol, name: str) -> list[Edit]:
    tokens = tokens_within(Span(Chunk(name), 0, len(name)))
    is_one_word = [(token.kind, token.text) for token in tokens] == [(TokenKind.WORD, name)] and name[0] != "("
    if reason := why_not_a_name(name) if is_one_word else "a name is one word, and does not start a comment":
        raise RenameError(f"{quoted(name)} cannot be a name: {reason}")
    uses, key = occurrences(file, symbol), name.casefold()
    if key == "fixed" and symbol.category is Category.HEADER:
        raise RenameError("`fixed` has a meaning of its own in the header")
    units = {file.unit_of(token) for token in uses}
    for other in spelt_like(file, key) if key != symbol.declaration.key else ():
        meaning, directive = file.meaning_of(other), file.directives.get(other)
        if directive and meaning is None:
            continue
        # A local matters only in its own unit, whichever of the two it is.
        if file.unit_of(other) in units or not (symbol.category is Category.LOCAL or isinstance(meaning, Local)):
            raise RenameError(f"{quoted(name)} already means something else on line {file.analysis.position(other)[0]}")
    return [Edit(file.region(token), name) for token in uses]
