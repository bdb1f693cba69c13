"""What the vocabulary records about a word."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from warpforth.dtypes import DType
from warpforth.ir.nodes import Value


class Need(StrEnum):
    """What a word wants of an input. Anything else is a `type-mismatch`, unless it is said to be fatal."""

    ANY = "any"
    INTEGER = "integer"  # an address will do
    NUMBER = "number"  # an integer that is not an address
    FLOAT = "float"
    ADDRESS = "address"
    GLOBAL_ADDRESS = "global address"
    SHARED_ADDRESS = "shared address"
    ELEMENT = "element"  # whatever the array holds that the last input points into
    DECLARED_TYPE = "declared type"  # of a whole access: that it agrees with its array's element type
    # An address into a known array, of which so many elements move at once. Anything else is fatal.
    ARRAY = "array"
    ARRAY_2 = "array, 2 at a time"
    ARRAY_4 = "array, 4 at a time"
    ARRAY_8 = "array, 8 at a time"
    # Anything else is fatal for these too, as a tile is for any other need.
    TILE_OR_ANY = "tile or any"
    TILE_A = "a"
    TILE_B = "b"  # of the element type that the input below it has
    ACCUMULATOR = "acc"
    HALVES = "array of halves"
    SHARED_HALVES = "shared array of halves"


ELEMENTS_AT_ONCE = {Need.ARRAY: 1, Need.ARRAY_2: 2, Need.ARRAY_4: 4, Need.ARRAY_8: 8}

_NEED_BY_STEM = {"x": Need.ANY, "n": Need.INTEGER, "flag": Need.INTEGER, "f": Need.FLOAT, "addr": Need.ADDRESS}


@dataclass(eq=False, slots=True)
class Word:
    """A word with no more than this is syntax, which the parser and the checker know by name."""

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
    """Its effect is its meaning."""

    order: list[int] = field(init=False)

    def __post_init__(self) -> None:
        Word.__post_init__(self)
        self.order = [self.inputs.index(name) for name in self.outputs]


@dataclass(eq=False, slots=True)
class Primitive(Word):
    """`emit` takes a builder and the inputs. Unless given, `needs` follow from the inputs' names."""

    emit: Callable[..., Value | Sequence[Value]]
    needs: Sequence[Need] = ()
    # The word that does the same for the other kind of number, or for the other memory space.
    counterpart: str | None = None
    # Whether it only computes, and so may stand in the header's expressions.
    pure: bool = True
    # Whether its last input is a count that must be constant within the definition.
    takes_a_count: bool = False

    def __post_init__(self) -> None:
        Word.__post_init__(self)
        self.needs = self.needs or [_NEED_BY_STEM[name.rstrip("0123456789")] for name in self.inputs]


@dataclass(eq=False, slots=True, kw_only=True)
class RawAccess(Primitive):
    """An access that does not take its type from its array, and so must be checked against it."""

    moved: DType | None  # None for a copy of bytes between two arrays
