"""Parses and lists the element types of private arrays of tiles: `f32.acc`, or `T.a` where `T` is a `type`."""

from collections.abc import Iterator

from warpforth import dtypes
from warpforth.dtypes import Tile
from warpforth.frontend.header.model import Header
from warpforth.frontend.syntax.tokens import Token, TokenKind

ROLES = {"a": "left operand", "b": "right operand", "acc": "accumulator"}


def element_name(text: str) -> str | None:
    """Returns the element type's name in a text that has the form of a tile's type, such as `T` in `T.a`."""
    element, _, role = text.partition(".")
    return element if element and role.casefold() in ROLES else None


def split(token: Token, header: Header) -> tuple[Token, Token] | None:
    """Splits `T.a` into the tokens `T` and `.a` if `T` is a `type`, so that it can be found and renamed."""
    name = element_name(token.text)
    if name is None or name.casefold() not in header.types or token.key in header.types:
        return None
    middle = token.start + len(name)
    return (
        Token(token.chunk, token.start, middle, TokenKind.WORD, name),
        Token(token.chunk, middle, token.end, TokenKind.WORD, token.text[len(name) :]),
    )


def all_names(header: Header) -> Iterator[tuple[str, Tile]]:
    """Yields every name that a tile's type can have under this header."""
    named = {header.declarations[key].arguments[0].text: dtype for key, dtype in header.types.items() if "." not in key}
    for name, dtype in (named | dtypes.ELEMENTS).items():
        yield from ((f"{name}.{tile.role}", tile) for tile in dtypes.TILES.values() if tile.element == dtype)
