"""What a launch needs to know about an array, whichever library made it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from warpforth import dtypes
from warpforth.dtypes import DType

HOST = "cpu"
ANY_GPU = "cuda"
READ_ONLY = "the array is read-only"
ONLY_A_COPY = "the array's library lends only a copy of it"
MASKED = "the array has masked elements, which a kernel would use: pass its data and its mask as two arrays"
OF_ANOTHER_CONTEXT = (
    "the array's memory belongs to another CUDA context, which a kernel cannot reach: "
    "have its library use the GPU's primary context"
)

_ELEMENTS = {each.numpy_name: each for each in dtypes.ELEMENTS.values()}


class UnusableArrayError(Exception):
    """Its text ends a sentence that starts "`X` is f64[8], but"."""


class Placement(NamedTuple):
    """Where something that holds an array's memory had it, and how to ask again."""

    holder: object
    read: Callable[[Any], object]
    first_reading: object

    @classmethod
    def of(cls, holder: object, read: Callable[[Any], object]) -> "Placement":
        return cls(holder, read, read(holder))

    def has_moved(self) -> bool:
        return self.read(self.holder) != self.first_reading


class ArrayRecord(NamedTuple):
    address: int  # of the first element; it means nothing if there is none
    shape: tuple[int, ...]
    dtype: DType | str  # the name of a type that no kernel can take, such as "complex64"
    is_contiguous: bool  # in row-major order
    why_unwritable: str | None
    device: str  # HOST, "cuda:N", or ANY_GPU for an empty array that does not say which
    owner: object  # the memory lives for as long as this does
    stream: int | None = None  # where its library queues work on it
    is_freed_in_stream_order: bool = False  # so work that `stream` waits for need not hold the owner
    announce_write: Callable[[], None] | None = None  # to a library that keeps track of changes
    ignores_stream: bool = False  # its library's later work may not follow `stream`, so only a wait orders it
    placements: tuple[Placement, ...] = ()  # filled in only for those who keep the address

    @property
    def length(self) -> int:
        return math.prod(self.shape)


class Renewer(Protocol):
    def renew(self, record: ArrayRecord) -> ArrayRecord: ...


class Described:
    """An array that keeps its record ready. If the memory is another library's, each use renews the record."""

    __slots__ = ("_producer", "_record")
    _record: ArrayRecord
    _producer: Renewer | None


def element_type(numpy_name: str) -> DType | str:
    return _ELEMENTS.get(numpy_name, numpy_name)


def is_row_major(shape: Sequence[int], strides: Sequence[int], element_stride: int) -> bool:
    """A stride that is never taken may be anything."""
    expected = element_stride
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent > 1 and stride != expected:
            return 0 in shape
        expected *= extent
    return True
