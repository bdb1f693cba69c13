"""Joins short rows into long ones, where all that keeps them apart is a small operand that is broadcast."""

from collections.abc import Callable, Iterator

from warpforth import limits
from warpforth.ops.common.size_classes import is_short
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.plan import ArrayRef

_FEWEST_ELEMENTS = 2**16  # that repay the further launches
_FEWEST_USES = 16  # of each element of a copy


def widened(rows: Rows, copied: Callable[[ArrayRef], ArrayRef], *, splits_rows: bool) -> Iterator[Rows]:
    """The same work, with longer rows if it can have them. `copied` gives a contiguous copy of a part of an input.

    The last two axes merge once each broadcast input is written out along them. With `splits_rows`, a matrix is first
    taken as a stack of matrices, and what that leaves over is a launch of its own.
    """
    if not is_short(rows.length) or rows.rows * rows.length < _FEWEST_ELEMENTS:
        yield rows
    elif rows.axes > 1 or not splits_rows:
        yield from _joined(rows, copied) or [rows]
    else:
        count, rest = divmod(rows.rows, limits.WARP)
        stacked = {
            param: each.sliced(3, 0, rows.rows - rest).reshaped(1, 1, count, limits.WARP, rows.length)
            for param, each in rows.arrays.items()
        }
        joined = _joined(rows._replace(arrays=stacked), copied)
        yield from joined or [rows]
        if joined and rest:
            last = {param: each.sliced(3, rows.rows - rest, rows.rows) for param, each in rows.arrays.items()}
            yield rows._replace(arrays=last, rows=rest)


def _joined(rows: Rows, copied: Callable[[ArrayRef], ArrayRef]) -> list[Rows]:
    """The rows with their last two axes merged, or nothing if that would take a large copy."""
    *leading, height, length = shape = rows.arrays["Y"].shape
    apart = {param: each for param, each in rows.arrays.items() if not each.can_be_reshaped(*leading, height * length)}
    parts = {param: _one_of_each(each) for param, each in apart.items()}
    if not parts or any(each.length * _FEWEST_USES > rows.arrays["Y"].length for each in parts.values()):
        return []
    copies = {param: copied(each).broadcast_to(shape) for param, each in parts.items()}
    return list(strided_rows(rows.arrays | copies, is_pointwise=True))


def _one_of_each(array: ArrayRef) -> ArrayRef:
    """The array without its repetition along any axis but the last two."""
    extents = [extent if step else 1 for extent, step in zip(array.shape[:-2], array.steps, strict=False)]
    return array.restrided((*extents, *array.shape[-2:]), array.byte_strides)
