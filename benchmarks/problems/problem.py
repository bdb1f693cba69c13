"""A call of an op whose shape is left open, and how its shapes are drawn."""

import functools
import math
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from benchmarks.library.case import Case

# With fewer elements, the time is the host's for a call, which the section `ops` reports.
_ELEMENTS = range(2**16, 2**22)
_SMALL_ELEMENTS = range(2**8, 2**12)
_MOST_PRODUCTS = 2**30

Shape = tuple[int, ...]


class Problem(NamedTuple):
    """Both sides take the same arguments. The other functions take the length of each axis."""

    name: str  # the op's, and then any remark after a comma
    axes: Mapping[str, int]  # the most of each
    arguments: Callable[..., tuple[Any, ...]]
    ours: Callable[..., Any]
    peer: Callable[..., Any]
    elements: Callable[..., int] = lambda *shape: math.prod(shape)  # of its largest array, or 0 for no valid call
    products: Callable[..., int] = lambda *shape: 0  # for an op that is bound by computing

    @property
    def op(self) -> str:
        return self.name.partition(",")[0]

    def shapes(self, seed: int, *, is_small: bool = False) -> Iterator[Shape]:
        """Endless shapes, log-uniform on each axis, of which those of a useful size are kept."""
        generator = random.Random(f"{self.name} {seed}")
        allowed = _SMALL_ELEMENTS if is_small else _ELEMENTS
        while True:
            shape = tuple(int((most + 1) ** generator.random()) for most in self.axes.values())
            if self.elements(*shape) in allowed and self.products(*shape) <= _MOST_PRODUCTS:
                yield shape

    def describe(self, shape: Shape) -> str:
        return ", ".join(f"{axis} {length}" for axis, length in zip(self.axes, shape, strict=True))

    def case(self, shape: Shape) -> Case:
        """The problem at one shape, on the CPU."""
        arguments = self.arguments(*shape)
        ours, peer = functools.partial(self.ours, *arguments, device="cpu"), functools.partial(self.peer, *arguments)
        return Case(f"{self.name} ({self.describe(shape)})", ours, peer)
