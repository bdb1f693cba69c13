"""Sorts sizes into two classes where each value would be a kernel of its own, so that few kernels serve all shapes."""

from warpforth import limits
from warpforth.ops.common.sizing import vector_lanes, vector_width
from warpforth.ops.plan import ArrayRef
from warpforth.target import Target

_SHORT_ROW = 4 * limits.WARP


def is_short(length: int) -> bool:
    """Whether a vector would spend more on starting and ending a row of this length than on the rest of it."""
    return length < _SHORT_ROW


def lanes_for(target: Target, length: int) -> int:
    """The threads in a block that is one vector, and that takes rows of this length: a warp, or one register of f32."""
    return vector_lanes(target, 4) if is_short(length) else limits.WARP


def widest_or_one(run: int, *arrays: ArrayRef, most: int = limits.WIDEST_ACCESS) -> int:
    """As `vector_width`, but 1 unless the arrays allow the widest access, or one of `most` elements."""
    widest = min(limits.WIDEST_ACCESS // min(each.itemsize for each in arrays), most)
    return widest if vector_width(run, *arrays) >= widest else 1
