"""The rules behind `tile-mismatch`. A tile is many registers, so unlike a cell it cannot be used as another kind."""

from warpforth import dtypes
from warpforth.dtypes import Role, Tile
from warpforth.frontend.block_rules import NOUNS
from warpforth.frontend.kinds import Alternative, BaseKind, Kind, arrays_of, dtype_of, is_generic, space_of, tiles_of
from warpforth.frontend.summary import Constraint
from warpforth.ir.types import Array, Space
from warpforth.text import one_of
from warpforth.words.word import ELEMENTS_AT_ONCE, Need

ROLES = {Need.TILE_A: Role.A, Need.TILE_B: Role.B, Need.ACCUMULATOR: Role.ACC}
NEEDS = {*ROLES, Need.TILE_OR_ANY, Need.BLOCK_TILE, Need.HALVES, Need.SHARED_HALVES}
_NAMES = {Role.A: "left operand", Role.B: "right operand", Role.ACC: "accumulator"}
_NOT_CELLS = frozenset({Tile, *NOUNS})
_USES = {
    "a pipe": "`RESERVE` or `RECEIVE` gives its next stage",
    "a stage": "a panel's name gives that panel of the stage",
    "a panel": "a panel goes on top of the indices, as in `row column panel X[]LOAD` or `row column panel PANEL@`",
    "a sum": "`EACH .. ENDEACH` works on its elements, and `sum row column X[]STORE` stores it",
}
_FOR_ARRAYS_OF_TILES = ("[]@", "[]!", "[]+")


def mismatch(constraint: Constraint) -> str | None:
    """Returns the message if a constraint breaks a rule on tiles, or None.

    The message is a template with the field `{word}`. It holds none of the user's text, so it is safe to format.
    """
    kind, need, word = constraint.kind, constraint.need, "{word}"
    has_tiles = not _NOT_CELLS.isdisjoint(map(type, kind))
    if need not in NEEDS and need is not Need.ELEMENT and need not in ELEMENTS_AT_ONCE and not has_tiles:
        return None  # no tile is involved, which is the usual case
    if BaseKind.UNKNOWN in kind or need is Need.BLOCK_TILE:
        return None
    if has_tiles and (noun := _block_tile_noun(kind)):
        # Where paths meet, a constant may yet rule one out, so the protocol's checks decide.
        return need and f"{word} cannot take {noun}, which is not a cell"
    if need is Need.TILE_OR_ANY:
        return None
    known = frozenset(each for each in kind if not is_generic(frozenset({each})))
    if need is None:
        return f"{_described(known, ' and ')} meet at {word}" if tiles_of(kind) and len(known) > 1 else None
    if need in (Need.HALVES, Need.SHARED_HALVES):
        is_in_the_space = need is Need.HALVES or space_of(kind) is Space.SHARED
        if is_generic(kind) or (dtype_of(kind) in dtypes.HALVES and is_in_the_space):
            return None
        wanted = "a shared array" if need is Need.SHARED_HALVES else "an array"
        return f"{word} needs an address into {wanted} of f16 or bf16, but gets {_described(kind)}"
    if need in ELEMENTS_AT_ONCE and dtype_of(kind) in dtypes.TILES and constraint.word not in _FOR_ARRAYS_OF_TILES:
        return f"{word} does not work on an array of tiles"
    if need in ROLES or (need is Need.ELEMENT and dtype_of(constraint.address) in dtypes.TILES):
        accepted = _accepted(constraint)
        wanted = _name(accepted[0]) if len(accepted) == 1 else f"a {_NAMES[accepted[0].role]}"
        return None if known <= set(accepted) else f"{word} needs {wanted}, but gets {_described(known)}"
    if tiles_of(kind) and not (need is Need.ELEMENT and is_generic(constraint.address)):
        return f"{word} cannot take a tile, but gets {_described(known)}"
    return None


def advice(constraint: Constraint) -> str:
    """The help for a `mismatch`, which says what does take a block tile's value."""
    return _USES.get(_block_tile_noun(constraint.kind), "")


def _block_tile_noun(kind: Kind) -> str:
    """What to call a value that may be a pipe, a stage, a panel or a sum. It is empty for any other."""
    return min((NOUNS[type(each)] for each in kind if type(each) in NOUNS), default="")


def _accepted(constraint: Constraint) -> list[Tile]:
    """Returns the tiles that would meet a constraint."""
    if constraint.need not in ROLES:
        return [dtypes.TILES[array.dtype] for array in arrays_of(constraint.address)][:1]
    left = [tile.element for tile in tiles_of(constraint.address) if tile.role is Role.A]
    return [t for t in dtypes.TILES.values() if t.role == ROLES[constraint.need] and (not left or t.element in left)]


def _name(each: Alternative) -> str:
    if isinstance(each, Tile):
        return "an accumulator" if each.role is Role.ACC else f"a {_NAMES[each.role]} of {each.element}"
    if isinstance(each, Array):
        return f"an address into a {each.space} array of {each.dtype}"
    if each is BaseKind.FLOAT:
        return "a float"
    return "an integer" if isinstance(each, BaseKind) and each is not BaseKind.BITS else "a cell"


def _described(kind: Kind, conjunction: str = " or ") -> str:
    return one_of(sorted(set(map(_name, kind)))).replace(" or ", conjunction)
