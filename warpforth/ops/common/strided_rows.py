"""Presents arrays of any rank and strides as rows, for the kernels that include strided-rows.forth."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from warpforth.ops.plan import ArrayRef
from warpforth.runtime.views import layouts

LEADING_AXES = 4


class Rows(NamedTuple):
    """What one launch gets: each array as `[R0, R1, R2, R3, N]`, where only the last `axes` of R0 to R3 exceed 1."""

    arrays: dict[str, ArrayRef]
    axes: int
    rows: int
    length: int


def strided_rows(arrays: Mapping[str, ArrayRef], *, is_pointwise: bool = False) -> Iterator[Rows]:
    """Merges what axes it can of arrays that are not empty, and that differ at most in the length of their rows.

    There is one launch, unless more than four leading axes are left, or one is too long for a param. If the op
    `is_pointwise`, the rows have one length, and may be merged or divided too.
    """
    refs = [each if each.shape else each.reshaped(1) for each in arrays.values()]
    shape, strides = refs[0].shape, [each.byte_strides for each in refs]
    if is_pointwise:
        axes = layouts.merged(shape, *strides) or [(1, *(each.itemsize for each in refs))]
    else:
        axes = [*layouts.merged(shape[:-1], *(each[:-1] for each in strides)), (1, *(each[-1] for each in strides))]
    for piece in layouts.pieces(axes, LEADING_AXES + 1):
        *leading, length = piece.shape
        views = {
            name: ref.restrided((*leading, length if is_pointwise else ref.shape[-1]), steps, offset)
            for name, ref, steps, offset in zip(arrays, refs, piece.strides, piece.offsets, strict=True)
        }
        first = next(iter(views.values()))
        used = next((LEADING_AXES - axis for axis, extent in enumerate(leading) if extent > 1), 1)
        yield Rows(views, used, first.length // first.shape[-1], first.shape[-1])
