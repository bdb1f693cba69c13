"""Works out the views that indexing, transposing and changing the type give, by NumPy's rules."""

import operator
from collections.abc import Sequence
from typing import Any

from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.runtime.arrays import element_types
from warpforth.runtime.views import layouts
from warpforth.runtime.views.ndarrays import element_of, numpy_type, strides_of
from warpforth.runtime.views.structured import members_of
from warpforth.runtime.views.view import COMPLEX_PARTS, ArrayView, strides_unless_contiguous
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


def retyped(view: ArrayView, dtype: DType | str) -> ArrayView:
    """The same bytes as another type. If that has another size, the last axis changes its extent."""
    old, new, shape, strides = numpy_type(view.dtype).itemsize, numpy_type(dtype).itemsize, view.shape, strides_of(view)
    if new != old:
        problem = None
        if not shape:
            problem = "it has no axis whose extent could change"
        elif shape[-1] > 1 and view.length and strides[-1] != old:
            problem = "its last axis is not contiguous: copy it with `to_device`"
        elif (old if new < old else shape[-1] * old) % new:
            part = f"an element has {old}" if new < old else f"its last axis has {shape[-1] * old:,}"
            problem = f"{part}, which is not a multiple of that"
        if problem:
            raise ArgumentError(
                f"view: the array is {type_and_shape(view)}, and {dtype} takes {count(new, 'byte')}, but {problem}"
            )
        shape, strides = (*shape[:-1], shape[-1] * old // new), (*strides[:-1], new)
    return restrided(view.replace(dtype=dtype, is_raw=False), shape, strides)


def field_of(view: ArrayView, name: str) -> ArrayView:
    """One field of each element. A field that is an array adds its axes."""
    members = members_of(numpy_type(view.dtype))
    exact = [each for each in members if each.name == name]
    if len(found := exact or [each for each in members if each.name.casefold() == name.casefold()]) != 1:
        raise ArgumentError(f"the array is {type_and_shape(view)}, and has no field {quoted(name)}")
    _, base, extents, offset = found[0]
    if not element_types.is_held(element := element_of(base)):
        raise ArgumentError(f"the field {quoted(name)} holds {element}, but the types are {element_types.NAMES}")
    strides = strides_of(view) + layouts.row_major(extents, base.itemsize)
    return restrided(view.replace(dtype=element), view.shape + extents, strides, offset)


def part_of(view: ArrayView, *, is_imaginary: bool) -> ArrayView:
    """The real or the imaginary part of each complex number."""
    part = COMPLEX_PARTS[view.dtype]
    return restrided(view.replace(dtype=part), view.shape, strides_of(view), is_imaginary * part.size)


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
