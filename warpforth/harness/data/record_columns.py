"""Matches the columns of a table to the numbers of a record."""

import re
from collections.abc import Sequence

from warpforth.dtypes import DType, Leaf
from warpforth.errors import ArgumentError
from warpforth.frontend.header.sample_targets import leaves_of
from warpforth.text import count, listed, quoted

_PARTS = re.compile(r"[^\W\d_]+|\d+")
_COMMENT_LINE = re.compile(r"^# *(.+)", re.MULTILINE)


def _loosely(name: str) -> tuple[str, ...]:
    """A key that `pos[1]`, `Pos_1` and `pos1` share."""
    return tuple(_PARTS.findall(name.casefold()))


def with_names_uncommented(text: str, record: DType) -> str:
    """Turns a comment that names the columns, as NumPy's `savetxt` writes one, into a heading."""
    wanted = sorted(part for leaf in leaves_of(record) for part in _loosely(leaf.path))
    names = (each for each in _COMMENT_LINE.finditer(text) if sorted(_loosely(each[1])) == wanted)
    line = next(names, None)
    return text[: line.start()] + text[line.start(1) :] if line else text


def _leaves_named(record: DType, names: Sequence[str]) -> list[Leaf | None]:
    exact = {leaf.path.casefold(): leaf for leaf in leaves_of(record)}
    loose: dict[tuple[str, ...], Leaf | None] = {}
    for leaf in leaves_of(record):
        loose[_loosely(leaf.path)] = None if _loosely(leaf.path) in loose else leaf
    return [exact.get(name.casefold()) or loose.get(_loosely(name)) for name in names]


def spare_columns(record: DType, names: Sequence[str]) -> set[int]:
    """The positions of the columns that name no field, if the others hold the whole record."""
    named = _leaves_named(record, names)
    is_whole = set(named).issuperset(leaves_of(record))
    return {position for position, leaf in enumerate(named) if leaf is None} if is_whole else set()


def leaves_by_column(record: DType, names: Sequence[str], width: int, place: str) -> Sequence[Leaf]:
    """The number that each of `width` columns holds: by `names`, or else in the order of the fields."""
    leaves = leaves_of(record)
    expected = f"the columns of {quoted(record.name)} are {listed([leaf.path for leaf in leaves])}"
    if len(names) != width:
        if width != len(leaves):
            raise ArgumentError(f"{place}: the table has {count(width, 'column')}, but {expected}")
        return leaves
    found: dict[Leaf, str] = {}
    for name, match in zip(names, _leaves_named(record, names), strict=True):
        if match is None:
            advice = "rename it, or remove the names to take the columns in that order"
            raise ArgumentError(f"{place}: no field is named {quoted(name)}: {expected}: {advice}")
        if match in found:
            raise ArgumentError(f"{place}: two columns hold {quoted(match.path)}")
        found[match] = name
    if missing := [leaf.path for leaf in leaves if leaf not in found]:
        raise ArgumentError(f"{place}: no column holds {listed(missing)} of {quoted(record.name)}")
    return list(found)
