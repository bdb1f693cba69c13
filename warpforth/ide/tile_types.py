"""Lists the element types of private arrays of tiles: `f32.acc`, or `T.a` where `T` is a `type`."""

from collections.abc import Iterator

from warpforth import dtypes
from warpforth.dtypes import Tile
from warpforth.frontend.header.model import Header

ROLES = {"a": "left operand", "b": "right operand", "acc": "accumulator"}


def all_names(header: Header) -> Iterator[tuple[str, Tile]]:
    """Yields every name that a tile's type can have under this header."""
    named = {header.declarations[key].arguments[0].text: dtype for key, dtype in header.types.items() if "." not in key}
    for name, dtype in (named | dtypes.ELEMENTS).items():
        yield from ((f"{name}.{tile.role}", tile) for tile in dtypes.TILES.values() if tile.element == dtype)
