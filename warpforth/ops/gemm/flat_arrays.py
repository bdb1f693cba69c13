"""Gives a kernel a strided array as flat memory and strides, so that each access on the CPU has only one bound."""

from collections.abc import Sequence

from warpforth.ops.plan import Argument, ArrayRef

_AXES = "FIRST", "STEP0", "STEP1", "STEP2", "DOWN", "ALONG"


def flat_arguments(name: str, array: ArrayRef, steps: Sequence[int]) -> dict[str, Argument]:
    """All from its lowest element to its highest, where its first lies, and the five `steps` that the kernel takes."""
    reaches = [max(extent - 1, 0) * step for extent, step in zip(array.shape, array.steps, strict=True)]
    first, length = -sum(min(each, 0) for each in reaches), sum(map(abs, reaches)) + 1 if array.length else 0
    return {
        name: array.restrided((length,), (array.itemsize,), -first * array.itemsize),
        **{f"{name}-{axis}": step for axis, step in zip(_AXES, (first, *steps), strict=True)},
    }


def readable_length(array: ArrayRef) -> int:
    """The length of its memory if all of that holds its own elements, in rising order. Otherwise 0."""
    length = 1
    for step, extent in sorted(zip(array.steps, array.shape, strict=True)):
        if step and extent > 1:
            if step != length:
                return 0
            length *= extent
    return length if array.length else 0
