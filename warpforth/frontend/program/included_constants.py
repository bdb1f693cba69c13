"""Finds the constants and records of a file's libraries that its header uses, as to declare an array."""

from collections.abc import Iterable, Iterator, Sequence

from warpforth.dtypes import NAMED, DType
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.roles import TokenRole, roles_in
from warpforth.frontend.header.syntax import Form
from warpforth.frontend.program.analysis import Analysis, name_tables
from warpforth.frontend.syntax.resolved_tokens import Constant
from warpforth.frontend.syntax.tokens import Token
from warpforth.words import HIDING_CONSTANTS


def undeclared_in(header: Header) -> Iterator[Token]:
    """Yields the words of the types, dimensions, expressions and overrides that the header does not declare."""
    for directive in (each for each in header.directives if not each.takes(Form.CODE, Form.VALUES)):
        for token, role in roles_in(directive, header.named_types).items():
            is_named_type = role is TokenRole.ELEMENT_TYPE and token.key not in NAMED
            if (
                is_named_type or role in (TokenRole.REFERENCE, TokenRole.CODE)
            ) and token.key not in header.declarations:
                yield token


def mentioned_constants(
    header: Header, libraries: Sequence[Analysis], defines: Iterable[str] = ()
) -> tuple[Constant | DType, ...]:
    """Returns the libraries' constants and records among those words, and the records that a caller's `defines` name.

    In a header, no constant hides a built-in word.
    """
    tables = name_tables(libraries)
    mentioned = {token.key for token in undeclared_in(header)}
    keys = sorted(mentioned - HIDING_CONSTANTS)
    found = (next((table[key] for table in reversed(tables) if key in table), None) for key in keys)
    mentioned.update(each.strip().casefold() for each in defines)
    records = {key: record for each in libraries for key, record in each.offered_records.items() if key in mentioned}
    return *(each for each in found if isinstance(each, Constant)), *records.values()
