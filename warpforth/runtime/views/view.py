"""The one form in which the runtime sees an array, whichever library made it."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from warpforth import dtypes, limits
from warpforth.dtypes import DType

HOST = "cpu"  # the `device` of an array in the host's memory
READ_ONLY = "the array is read-only"
ONLY_A_COPY = "the array's library lends only a copy of it"
MASKED = "the array has masked elements, which a kernel would use: pass its data and its mask as two arrays"
CAUSES_OF_A_MOVE = "as by `resize`, `share_memory_` or `Module.to`"

COMPLEX_PARTS: dict[DType | str, DType] = {"complex32": dtypes.F16, "complex64": dtypes.F32, "complex128": dtypes.F64}

_ELEMENTS = {each.numpy_name: each for each in dtypes.ELEMENTS.values()}


class UnusableArrayError(Exception):
    """An array that no kernel can take. The text ends a sentence that starts "`X` is f64[8], but"."""

    position = 0  # among the arrays that were described together


class Lifetime(IntEnum):
    """What keeps an array's memory valid while a kernel that was not waited for uses it."""

    HELD = 0  # the runtime holds the owner until the kernel ends
    # Its library reuses the memory only after the work on the array's stream, so only a graph need hold the owner.
    STREAM_ORDERED = 1
    GRAPH_AWARE = 2  # the same, and its library also sets aside the memory that a captured graph uses


class Placement(NamedTuple):
    """Where an array's memory was at one time, and how to ask its holder again."""

    holder: object
    read: Callable[[Any], object]
    first_reading: object

    @classmethod
    def of(cls, holder: object, read: Callable[[Any], object]) -> Placement:
        return cls(holder, read, read(holder))

    def has_moved(self) -> bool:
        return self.read(self.holder) != self.first_reading


class ArrayView:
    """An array's address, layout and device, and what its library needs of anyone who uses it. Treat it as constant."""

    __slots__ = (
        "address",
        "allocator",
        "announce_write",
        "device",
        "dtype",
        "ignores_stream",
        "is_raw",
        "key",
        "lifetime",
        "owner",
        "placements",
        "shape",
        "stream",
        "strides",
        "why_unwritable",
    )

    def __init__(
        self,
        address: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None,
        dtype: DType | str,
        *,
        device: str,
        owner: object,
        is_raw: bool = False,
        why_unwritable: str | None = None,
        stream: int | None = None,
        ignores_stream: bool = False,
        lifetime: Lifetime = Lifetime.HELD,
        allocator: object = None,
        announce_write: Callable[[], None] | None = None,
        placements: tuple[Placement, ...] = (),
    ) -> None:
        self.address = address  # of the first element; it means nothing if there is none
        self.shape = shape
        self.strides = strides  # in bytes, or None if it is contiguous in row-major order
        self.dtype = dtype  # or the name of any other type, such as "complex64" or a `Structured`
        self.is_raw = is_raw  # whether it is a buffer of plain bytes, which are neither signed nor unsigned
        self.device = device  # a device's label, or a bare "cuda" for an empty array that does not say which
        self.owner = owner  # the memory lives for as long as this does
        self.why_unwritable = why_unwritable
        self.stream = stream  # where its library queues work on it
        self.ignores_stream = ignores_stream  # its library's later work may not follow `stream`: only a wait orders it
        self.lifetime = lifetime
        self.allocator = allocator  # its device's token, if the memory is WarpForth's own and a reset would end it
        self.announce_write = announce_write  # to a library that keeps track of changes
        self.placements = placements  # filled in only for those who keep the address
        # All that a plan may depend on. Arrays with equal keys differ only in address, owner and stream.
        misalignment = address % limits.WIDEST_ACCESS
        self.key = (
            shape,
            strides,
            dtype,
            misalignment,
            device,
            why_unwritable,
            ignores_stream,
            lifetime,
            allocator,
            is_raw,
        )

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        return self.strides is None

    def serves_for(self, dtype: DType) -> bool:
        """Whether a param of this element type takes the array."""
        if self.is_raw:
            return dtype in dtypes.BYTES
        return self.dtype == dtype or (self.dtype, dtype) == (dtypes.BOOL, dtypes.U8)

    def replace(self, **changes: Any) -> ArrayView:
        """A copy in which some fields differ."""
        return ArrayView(**dict(zip(_FIELDS, _read_fields(self), strict=True), **changes))


_FIELDS = [name for name in ArrayView.__slots__ if name != "key"]
_read_fields = operator.attrgetter(*_FIELDS)


def element_type(numpy_name: str) -> DType | str:
    """The element type that NumPy knows by this name, or the name itself if no kernel takes that type."""
    return _ELEMENTS.get(numpy_name, numpy_name)


def type_name(value: object) -> str:
    """The name of one of NumPy's or PyTorch's element types, such as "float32"."""
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.dtype):
        return str(value).removeprefix("torch.")
    return str(getattr(value, "__name__", value))


def strides_unless_contiguous(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> tuple[int, ...] | None:
    """Strides in bytes, as `ArrayView` has them. The stride of an axis with one element may be anything."""
    expected = itemsize
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent > 1 and stride != expected and 0 not in shape:
            return tuple(strides)
        expected *= extent
    return None
