"""The arithmetic by which ops size their grids, blocks and accesses for a target."""

from warpforth import limits
from warpforth.ops.plan import ArrayRef
from warpforth.target import Feature, Target

# Enough to keep the threads of any processor busy.
_BLOCKS_FOR_VECTOR_WARPS = 128


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def power_of_two(least: int) -> int:
    """The smallest power of two that is at least `least`."""
    return 1 << max(least - 1, 0).bit_length()


def has_vector_warps(target: Target) -> bool:
    return Feature.VECTOR_WARPS in target.features


def vector_lanes(target: Target, element_bytes: int) -> int:
    """The elements in one of the processor's registers, on a target with vector warps."""
    return target.vector_bytes // element_bytes


def blocks_per_wave(target: Target) -> int:
    """The blocks that give each multiprocessor one.

    With vector warps it is a constant, since tile sizes follow from it and results must not vary with the thread count.
    """
    return _BLOCKS_FOR_VECTOR_WARPS if has_vector_warps(target) else target.multiprocessors


def blocks_to_saturate(target: Target) -> int:
    """The blocks past which dividing the work further gains nothing."""
    return 2 * blocks_per_wave(target)


def most_blocks_along_y(target: Target) -> int:
    return target.limits.grid[1]


def vector_width(run: int, *arrays: ArrayRef) -> int:
    """The most elements that `[]MOVE` can take at once from each array, at multiples of `run` along a row."""
    if not all(each.has_unit_stride for each in arrays):
        return 1
    width = limits.WIDEST_ACCESS // min(each.itemsize for each in arrays)
    while width > 1 and (
        run % width or any(each.stride_alignment < min(width * each.itemsize, limits.WIDEST_ACCESS) for each in arrays)
    ):
        width //= 2
    return width
