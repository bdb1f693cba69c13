"""Rearranges the axes of strided arrays, for ops that may take them in any order."""

import math
from collections.abc import Iterator, Mapping

from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.plan import ArrayRef


def axes_by_stride(array: ArrayRef) -> list[int]:
    """The axes, from the longest stride to the shortest. Those that do not move through memory come first."""
    pairs = zip(array.shape, array.byte_strides, strict=True)
    distances = [abs(stride) if stride and extent > 1 else math.inf for extent, stride in pairs]
    return sorted(range(len(distances)), key=distances.__getitem__, reverse=True)


def slabs(arrays: Mapping[str, ArrayRef], axis: int) -> Iterator[Rows]:
    """As `strided_rows`, for an op along one axis, in whose length alone the arrays may differ.

    Each becomes `[R0, R1, R2, R3, its length, N]`. N is the last of the merged axes after that one, or 1 if none is.
    """

    def others(numbers: tuple[int, ...], filler: int) -> tuple[int, ...]:
        return numbers[:axis] + (numbers[axis + 1 :] or (filler,))

    def with_axis(view: ArrayRef, whole: ArrayRef) -> ArrayRef:
        (*leading, last), (*strides, last_stride) = view.shape, view.byte_strides
        return view.restrided((*leading, whole.shape[axis], last), (*strides, whole.byte_strides[axis], last_stride))

    has_later_axes = any(len(each.shape) > axis + 1 for each in arrays.values())
    firsts = {
        name: each.restrided(others(each.shape, 1), others(each.byte_strides, each.itemsize))
        for name, each in arrays.items()
    }
    for rows in strided_rows(firsts, is_pointwise=has_later_axes):
        yield rows._replace(arrays={name: with_axis(view, arrays[name]) for name, view in rows.arrays.items()})
