"""The classes of built-in word, and what a word can need of its inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.ir.nodes import Value


class Need(StrEnum):
    """What a word requires of one input. Failing it is a `type-mismatch`, except where a comment says it is fatal."""

    ANY = "any"
    INTEGER = "integer"  # an integer or an address
    PLAIN_INTEGER = "plain integer"  # an integer that is not an address
    FLOAT = "float"
    ADDRESS = "address"
    GLOBAL_ADDRESS = "global address"
    SHARED_ADDRESS = "shared address"
    ELEMENT = "element"  # a value of the element type of the array that the last input points into
    DECLARED_TYPE = "declared type"  # applies to a whole access, which must agree with its array's element type
    # An address into a known array, for an access to so many elements at once. Failing one of these is fatal.
    ARRAY = "array"
    INTEGER_ARRAY = "array of integers"  # an array of floats is only a `type-mismatch`
    ANY_ARRAY = "array of anything"  # these three alone take an array of records
    MOVE_TARGET = "target of a move"
    RECORD = "array of one record"
    ARRAY_2 = "array, 2 at a time"
    ARRAY_4 = "array, 4 at a time"
    ARRAY_8 = "array, 8 at a time"
    # Failing one of these is fatal too, and so is giving a tile to any other need.
    TILE_OR_ANY = "tile or any"
    BLOCK_TILE = "pipe, stage, panel or sum"  # only this need takes one, and the protocol's checks say which
    TILE_A = "a"
    TILE_B = "b"  # with the same element type as the input below it
    ACCUMULATOR = "acc"
    HALVES = "array of halves"
    SHARED_HALVES = "shared array of halves"


ELEMENTS_AT_ONCE = {
    **dict.fromkeys((Need.ARRAY, Need.INTEGER_ARRAY, Need.ANY_ARRAY, Need.MOVE_TARGET, Need.RECORD), 1),
    Need.ARRAY_2: 2,
    Need.ARRAY_4: 4,
    Need.ARRAY_8: 8,
}

_NEED_BY_STEM = {"x": Need.ANY, "n": Need.INTEGER, "flag": Need.INTEGER, "f": Need.FLOAT, "addr": Need.ADDRESS}


def _need_of(name: str) -> Need:
    """The need that an input's name implies, as `f1` and `base:f` do. A name with no kind in it is an integer's."""
    return _NEED_BY_STEM.get(name.rpartition(":")[2].rstrip("0123456789"), Need.INTEGER)


class Count(NamedTuple):
    """An input that must be constant within its definition, and one of `allowed`."""

    allowed: Sequence[int]
    rule: str  # says so, after the word's name


@dataclass(eq=False, slots=True)
class Word:
    """A built-in word. `effect` is its stack comment without the brackets, and `description` is Markdown.

    An instance of this class itself is syntax, which the parser and the walk recognise by identity.
    """

    name: str
    effect: str
    description: str
    inputs: list[str] = field(init=False)
    outputs: list[str] = field(init=False)

    def __post_init__(self) -> None:
        before, _, after = self.effect.partition("--")
        self.inputs, self.outputs = before.split(), after.split()


@dataclass(eq=False, slots=True)
class Shuffle(Word):
    """A word that only rearranges the stack. Its effect is its whole definition."""

    order: list[int] = field(init=False)

    def __post_init__(self) -> None:
        Word.__post_init__(self)
        self.order = [self.inputs.index(name) for name in self.outputs]


@dataclass(eq=False, slots=True)
class Primitive(Word):
    """A word that emits IR. `emit` takes a builder and the input values, and returns the output values.

    If `needs` is not given, it follows from the names of the inputs in the effect.
    """

    emit: Callable[..., Value | Sequence[Value]]
    needs: Sequence[Need] = ()
    # The word that does the same for the other kind of number, or for the other memory space.
    counterpart: str | None = None
    # Whether it only computes, and so may be used in the header's expressions.
    pure: bool = True
    counts: Sequence[Count] = ()  # its last inputs, if they are such

    def __post_init__(self) -> None:
        Word.__post_init__(self)
        self.needs = self.needs or list(map(_need_of, self.inputs))


@dataclass(eq=False, slots=True, kw_only=True)
class RawAccess(Primitive):
    """A load, store or copy that does not take its type from the array, and so must be checked against it."""

    moved: DType | None  # the type that it loads or stores, or None for a copy of bytes between two arrays
