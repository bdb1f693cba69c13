"""Works out the views that indexing and transposing give, by NumPy's rules."""

import operator
from collections.abc import Sequence
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.runtime.views.ndarrays import numpy_type, strides_of
from warpforth.runtime.views.view import ArrayView, strides_unless_contiguous
from warpforth.text import count, quoted


def restrided(view: ArrayView, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> ArrayView:
    """Another view of the same memory. The strides and the offset count bytes."""
    in_view = strides_unless_contiguous(shape, strides, numpy_type(view.dtype).itemsize)
    return view.replace(address=view.address + (0 if 0 in shape else offset), shape=tuple(shape), strides=in_view)


def indexed(view: ArrayView, index: object) -> ArrayView:
    """The view that integers, slices, `...` and `None` select."""
    parts = list(map(_checked, index if isinstance(index, tuple) else (index,)))
    rank, taken = len(view.shape), sum(part is not None and part is not ... for part in parts)
    if parts.count(...) > 1:
        raise IndexError("an index can have only one `...`")
    if taken > rank:
        raise IndexError(f"the array has {count(rank, 'dimension')}, and the index selects from {taken}")
    at = parts.index(...) if ... in parts else len(parts)
    parts[at : at + 1] = [slice(None)] * (rank - taken)
    axes = enumerate(zip(view.shape, strides_of(view), strict=True))
    shape, strides, offset = [], [], 0
    for part in parts:
        if part is None:
            shape.append(1)
            strides.append(0)
            continue
        axis, (extent, stride) = next(axes)
        if isinstance(part, slice):
            chosen = range(extent)[part]
            shape.append(len(chosen))
            strides.append(stride * chosen.step if len(chosen) > 1 else stride)
            offset += stride * chosen.start
        elif -extent <= part < extent:
            offset += stride * (part % extent)
        else:
            missing = f"index {part} along axis {axis}" if axis else f"row {part}"
            raise IndexError(f"the array is {type_and_shape(view)}, and has no {missing}")
    return restrided(view, shape, strides, offset)


def transposed(view: ArrayView, axes: Any) -> ArrayView:
    """The view with its axes in a new order, or with None reversed."""
    rank, strides = len(view.shape), strides_of(view)
    try:
        order = list(reversed(range(rank))) if axes is None else [range(rank)[operator.index(each)] for each in axes]
    except (TypeError, IndexError):
        order = [rank]
    if sorted(order) != list(range(rank)):
        asked = quoted(repr(axes))
        raise ArgumentError(f"transpose: the array is {type_and_shape(view)}, and {asked} is not each of its axes once")
    return restrided(view, [view.shape[axis] for axis in order], [strides[axis] for axis in order])


def type_and_shape(view: ArrayView) -> str:
    return f"{view.dtype}[{','.join(map(str, view.shape))}]"


def _checked(part: Any) -> Any:
    """A part of an index, with an `int` for any kind of integer."""
    try:
        if isinstance(part, slice):
            part.indices(0)
        if part is None or part is ... or isinstance(part, slice):
            return part
        if not isinstance(part, bool) and not getattr(part, "ndim", 0):
            return operator.index(part)
    except (TypeError, ValueError):
        pass
    rule = "a DeviceArray's index is made of integers, slices whose step is not 0, `...` and `None`"
    raise ArgumentError(f"{rule}, and not {quoted(repr(part))}")
