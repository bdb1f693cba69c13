"""Look-up tables over one checked unit. They last as long as the unit, and so survive the edits that leave it alone."""

from collections.abc import Collection
from functools import cached_property
from weakref import WeakKeyDictionary

from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.syntax.parser import Parse
from warpforth.frontend.syntax.resolved_tokens import (
    Assignment,
    Local,
    LocalList,
    Meaning,
    Placeholder,
    ValueAssignment,
)
from warpforth.frontend.syntax.tokens import Token
from warpforth.ir.types import Array, Scalar
from warpforth.words.arrays import ArrayWord
from warpforth.words.block_tiles import DeclaredWord
from warpforth.words.presence import PresenceFlag


class UnitIndex:
    """A unit's locals, and its meanings and control structures by token."""

    def __init__(self, parse: Parse) -> None:
        self._parse = parse

    @cached_property
    def locals(self) -> list[Local]:
        return [
            local for _, meaning in self._parse.resolved if isinstance(meaning, LocalList) for local in meaning.names
        ]

    @cached_property
    def unused_locals(self) -> Collection[Local]:
        """The locals that are never read, in the order of the text."""
        read = {meaning for _, meaning in self._parse.resolved if isinstance(meaning, Local)}
        return dict.fromkeys(local for local in self.locals if local not in read)

    @cached_property
    def params(self) -> set[Scalar | Array | PresenceFlag | DeclaredWord]:
        """The scalars, arrays, flags, roles, pipes and panels that the code names."""
        named = (each.array if isinstance(each, ArrayWord) else each for _, each in self._parse.resolved)
        return {each for each in named if isinstance(each, (Scalar, Array, PresenceFlag, DeclaredWord))}

    @cached_property
    def meanings(self) -> dict[Token, Meaning]:
        assigned: dict[Token, Meaning] = {
            meaning.name: meaning.local for _, meaning in self._parse.resolved if isinstance(meaning, Assignment)
        }
        assigned |= {
            meaning.name: meaning.value or Placeholder.VALUE
            for _, meaning in self._parse.resolved
            if isinstance(meaning, ValueAssignment)
        }
        return dict(self._parse.resolved) | {local.token: local for local in self.locals} | assigned

    @cached_property
    def structures(self) -> dict[Token, list[Token]]:
        return {token: words for words in self._parse.structures for token in words}


_indexes: WeakKeyDictionary[CheckedUnit, UnitIndex] = WeakKeyDictionary()


def index_of(unit: CheckedUnit) -> UnitIndex:
    if unit not in _indexes:
        _indexes[unit] = UnitIndex(unit.parse)
    return _indexes[unit]
