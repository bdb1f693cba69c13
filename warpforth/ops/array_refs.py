"""The arrays of a plan, and views of them. These describe memory, and hold none."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from warpforth import limits
from warpforth.dtypes import DType
from warpforth.runtime.views import layouts
from warpforth.runtime.views.view import COMPLEX_PARTS, strides_unless_contiguous

# The most alignment that any kernel needs. New arrays and copies have it.
FULL_ALIGNMENT = limits.WIDEST_ACCESS


class ArrayRef(NamedTuple):
    """An input, a result or scratch, or a view of one. Only a `strided` param takes one that has `strides`."""

    name: str  # an input's or a result's, `ERRORS`, or that of a scratch array
    shape: tuple[int, ...]
    dtype: DType | str
    alignment: int = FULL_ALIGNMENT  # of its first element
    strides: tuple[int, ...] | None = None  # in bytes, or None if it is contiguous in row-major order
    offset: int = 0  # in bytes, from the first element of the whole array
    stand_in: str | None = None  # the scratch array that takes the place of the caller's, if this is a copy

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    @property
    def byte_strides(self) -> tuple[int, ...]:
        return self.strides or layouts.row_major(self.shape, size_of(self.dtype))

    @property
    def steps(self) -> tuple[int, ...]:
        """The strides in elements. That of an axis with one element may be anything."""
        return tuple(stride // size_of(self.dtype) for stride in self.byte_strides)

    @property
    def has_unit_stride(self) -> bool:
        """Whether the elements along its last axis are adjacent."""
        return self.strides is None or self.shape[-1] == 1 or self.strides[-1] == size_of(self.dtype)

    def is_broadcast(self, first_axis: int = 0) -> bool:
        """Whether it repeats its elements along any axis from this one on."""
        pairs = zip(self.shape[first_axis:], self.steps[first_axis:], strict=True)
        return any(extent > 1 and not step for extent, step in pairs)

    @property
    def stride_alignment(self) -> int:
        """The `alignment` that is also kept by each step of a strided array, along any axis but the last."""
        pairs = zip(self.shape[:-1], self.strides or (), strict=False)
        return math.gcd(self.alignment, *(stride for extent, stride in pairs if extent > 1))

    def restrided(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> "ArrayRef":
        """Any other view of the same memory. The strides and the offset count bytes."""
        return self._replace(
            shape=tuple(shape),
            strides=strides_unless_contiguous(shape, strides, size_of(self.dtype)),
            alignment=math.gcd(self.alignment, offset),
            offset=self.offset + offset,
        )

    def can_be_reshaped(self, *shape: int) -> bool:
        return self.strides is None or layouts.reshaped(self.shape, self.strides, shape) is not None

    def reshaped(self, *shape: int, dtype: DType | None = None) -> "ArrayRef":
        """The same elements in another shape. A contiguous array may also give only its start, or another type."""
        if self.strides is None or 0 in shape:
            return self._replace(shape=shape, dtype=dtype or self.dtype, strides=None)
        strides = layouts.reshaped(self.shape, self.strides, shape)
        assert strides is not None and math.prod(shape) == self.length and size_of(dtype or self.dtype) == self.itemsize
        return self._replace(dtype=dtype or self.dtype).restrided(shape, strides)

    @property
    def itemsize(self) -> int:
        return size_of(self.dtype)

    def transposed(self, *axes: int) -> "ArrayRef":
        """The view with its axes in this order, or by default with the last two exchanged."""
        axes = axes or (*range(len(self.shape) - 2), -1, -2)
        return self.restrided([self.shape[axis] for axis in axes], [self.byte_strides[axis] for axis in axes])

    def broadcast_to(self, shape: Sequence[int]) -> "ArrayRef":
        """The view that repeats it, as NumPy would, to a shape that it is known to broadcast to."""
        strides = [0 if extent == 1 else stride for extent, stride in zip(self.shape, self.byte_strides, strict=True)]
        return self.restrided(shape, [0] * (len(shape) - len(strides)) + strides)

    def sliced(self, axis: int, start: int, stop: int) -> "ArrayRef":
        shape = list(self.shape)
        shape[axis] = stop - start
        return self.restrided(shape, self.byte_strides, start * self.byte_strides[axis])


def size_of(dtype: DType | str) -> int:
    """The bytes in an element of a type that some op takes."""
    return dtype.size if isinstance(dtype, DType) else 2 * COMPLEX_PARTS[dtype].size


def broadcast_shape(*shapes: Sequence[int]) -> tuple[int, ...] | None:
    """The shape that these broadcast to, by NumPy's rule, or None if there is none."""
    rank = max(map(len, shapes))
    extents = [set(axis) - {1} for axis in zip(*([1] * (rank - len(each)) + [*each] for each in shapes), strict=True)]
    return None if any(len(each) > 1 for each in extents) else tuple(max(each, default=1) for each in extents)
