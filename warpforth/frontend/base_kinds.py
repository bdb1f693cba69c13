"""The alternatives of a kind that all the others are built from."""

from enum import StrEnum
from typing import NamedTuple


class BaseKind(StrEnum):
    """The alternatives that refer to no array, tile or input."""

    INT = "integer"
    FLOAT = "float"
    ZERO = "zero"  # a literal 0, which also serves as 0.0
    BITS = "bits"  # what `@` gives, where its array does not say more
    UNKNOWN = "cell"  # could be anything, usually because of an earlier error
    OPAQUE = "integer or address"  # the result of arithmetic on a value whose kind is not known
    SAVED = "integer or address from data"  # if it is an address in a variable, lowering finds its array


class Input(NamedTuple):
    """The kind of whatever the caller passes at this depth, where 0 is the top of its stack."""

    depth: int
