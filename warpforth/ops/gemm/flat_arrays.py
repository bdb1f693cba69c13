"""Gives a kernel a strided array as flat memory and strides, so that each access on the CPU has only one bound."""

from collections.abc import Sequence

from warpforth.ops.plan import Argument, ArrayRef

_AXES = "STEP0", "STEP1", "STEP2", "DOWN", "ALONG"


def memory_of(array: ArrayRef) -> ArrayRef:
    """All from its lowest element to its highest."""
    length = sum(map(abs, _reaches(array))) + 1 if array.length else 0
    return array.restrided((length,), (array.itemsize,), -origin_of(array) * array.itemsize)


def origin_of(array: ArrayRef) -> int:
    """Where in that memory its first element lies."""
    return -sum(min(each, 0) for each in _reaches(array))


def flat_arguments(name: str, array: ArrayRef, steps: Sequence[int]) -> dict[str, Argument]:
    """Its memory and its origin, with the five `steps` by which the kernel moves through it."""
    strides = {f"{name}-{axis}": step for axis, step in zip(_AXES, steps, strict=True)}
    return {name: memory_of(array), f"{name}-FIRST": origin_of(array), **strides}


def readable_length(array: ArrayRef) -> int:
    """The length of its memory if all of that holds its own elements, in rising order. Otherwise 0."""
    length = 1
    for step, extent in sorted(zip(array.steps, array.shape, strict=True)):
        if step and extent > 1:
            if step != length:
                return 0
            length *= extent
    return length if array.length else 0


def _reaches(array: ArrayRef) -> list[int]:
    return [(extent - 1) * step for extent, step in zip(array.shape, array.steps, strict=True)] if array.length else []
