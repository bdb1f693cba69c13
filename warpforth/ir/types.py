"""The types of values, and the things that a kernel's header declares."""

from enum import StrEnum
from typing import NamedTuple

from warpforth.dtypes import DType


class Space(StrEnum):
    GLOBAL = "global"
    SHARED = "shared"


class Scalar(NamedTuple):
    """A param that is passed by value."""

    name: str
    dtype: DType


class Array(NamedTuple):
    name: str
    dtype: DType
    length: int
    space: Space

    @property
    def size(self) -> int:
        return self.length * self.dtype.size


class Basic(StrEnum):
    INT = "int"
    FLOAT = "float"
    BOOL = "bool"
    VOID = "void"
    CELL = "cell"  # not typed yet: only in a word's graph


class Pointer(NamedTuple):
    """An address into one of `arrays`. With none, the array is unknown."""

    space: Space
    arrays: frozenset[Array]

    def __str__(self) -> str:
        return f"{self.space}<{'|'.join(sorted(array.name for array in self.arrays))}>"


Type = Basic | Pointer


class Access(NamedTuple):
    """How a load or store moves its value. `space` is the word's spelling, which an address overrules."""

    dtype: DType
    space: Space

    def __str__(self) -> str:
        return str(self.dtype)


class Register(NamedTuple):
    """A coordinate of the thread or the launch: `tid`, `bid`, `bdim` or `gdim`, along one axis."""

    name: str
    axis: int

    def __str__(self) -> str:
        return f"{self.name}.{'xyz'[self.axis]}"
