"""Finds the constants of a file's libraries that its header uses, as to size an array."""

from collections.abc import Iterator, Sequence

from warpforth.frontend.header.model import Header
from warpforth.frontend.header.roles import TokenRole, roles_in
from warpforth.frontend.header.syntax import Form
from warpforth.frontend.program.analysis import Analysis, name_tables
from warpforth.frontend.syntax.resolved_tokens import Constant
from warpforth.frontend.syntax.tokens import Token
from warpforth.words import HIDING_CONSTANTS


def undeclared_in(header: Header) -> Iterator[Token]:
    """Yields the words of the dimensions, expressions and overrides that the header does not declare."""
    for directive in (each for each in header.directives if not each.takes(Form.CODE, Form.VALUES)):
        for token, role in roles_in(directive, header.types).items():
            if role in (TokenRole.REFERENCE, TokenRole.CODE) and token.key not in header.declarations:
                yield token


def mentioned_constants(header: Header, libraries: Sequence[Analysis]) -> tuple[Constant, ...]:
    """Returns the libraries' constants among those words. In a header, none of them hides a built-in word."""
    tables = name_tables(libraries)
    keys = sorted({token.key for token in undeclared_in(header)} - HIDING_CONSTANTS)
    found = (next((table[key] for table in reversed(tables) if key in table), None) for key in keys)
    return tuple(each for each in found if isinstance(each, Constant))
