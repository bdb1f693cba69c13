"""Arithmetic on shapes and strides. A stride may count bytes or elements, and each result counts the same."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth import limits

Integers = tuple[int, ...]

_LONG_PART = 2**30  # a power of two, so that each part of a long axis is as aligned as the first


class Piece(NamedTuple):
    """The same part of each of some arrays."""

    shape: Integers
    strides: tuple[Integers, ...]
    offsets: Integers  # from each array's first element


def row_major(shape: Sequence[int], itemsize: int = 1) -> Integers:
    """The strides of a contiguous array."""
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def reach(shape: Sequence[int], strides: Sequence[int], itemsize: int = 1) -> range:
    """The memory from an array's lowest element to the end of its highest, counted from its first."""
    if 0 in shape:
        return range(0)
    ends = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    return range(sum(end for end in ends if end < 0), sum(end for end in ends if end > 0) + itemsize)


def merged(shape: Sequence[int], *strides: Sequence[int]) -> list[Integers]:
    """The fewest axes that visit the same elements of some arrays in order: an extent, and each array's stride."""
    axes: list[Integers] = []
    for extent, *steps in zip(shape, *strides, strict=True):
        if extent == 1:
            continue
        if axes and list(axes[-1][1:]) == [extent * step for step in steps]:
            extent *= axes.pop()[0]
        axes.append((extent, *steps))
    return axes


def pieces(axes: Sequence[Integers], rank: int, offsets: Integers = ()) -> Iterator[Piece]:
    """Divides axes such as `merged` gives into parts that a param of this rank can take. The last axis stays last."""
    offsets = offsets or (0,) * (len(axes[-1]) - 1)
    extents = [axis[0] for axis in axes]
    if len(axes) <= rank and max(extents) <= limits.DIMENSION:
        shape, *strides = zip(*[(1, *[0] * len(offsets))] * (rank - len(axes)), *axes, strict=True)
        yield Piece(shape, tuple(strides), offsets)
        return
    is_long = max(extents) > limits.DIMENSION
    at, part = (extents.index(max(extents)), _LONG_PART) if is_long else (extents.index(min(extents[:-1])), 1)
    extent, *steps = axes[at]
    for start in range(0, extent, part):
        kept = [(min(part, extent - start), *steps)] if is_long else []
        moved = tuple(offset + start * step for offset, step in zip(offsets, steps, strict=True))
        yield from pieces([*axes[:at], *kept, *axes[at + 1 :]], rank, moved)


def reshaped(shape: Sequence[int], strides: Sequence[int], new_shape: Sequence[int]) -> Integers | None:
    """The strides of the same elements in a new shape, or None if that needs a copy. An extent of 1 gets 0."""
    if 0 in shape:
        return (0,) * len(new_shape)
    axes, result = merged(shape, strides), list[int]()
    left, stride = 1, 0  # of the axis that is being divided
    for extent in reversed(new_shape):
        if extent > 1 and left == 1:
            left, stride = axes.pop()
        if left % extent:
            return None
        result.append(stride if extent > 1 else 0)
        left, stride = left // extent, stride * extent
    return tuple(reversed(result))


def indices_at(shape: Sequence[int], strides: Sequence[int], offset: int) -> Integers | None:
    """The indices of an element that lies `offset` from the first, or None if there is none."""
    order = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]))

    def search(axes: Sequence[int], offset: int) -> dict[int, int] | None:
        if not axes:
            return None if offset else {}
        axis, *rest = axes
        others, stride = reach([shape[n] for n in rest], [strides[n] for n in rest]), strides[axis]
        # Only these indices leave the other axes an offset that they can reach.
        low, high = sorted((offset - end) // stride for end in (others[0], others[-1])) if stride else (0, 0)
        for index in range(max(low, 0), min(high + 1, shape[axis])):
            if (found := search(rest, offset - index * stride)) is not None:
                return found | {axis: index}
        return None

    found = None if 0 in shape else search(order, offset)
    return None if found is None else tuple(found[axis] for axis in range(len(shape)))
