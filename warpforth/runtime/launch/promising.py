"""Picks the variant of a kernel's GPU code that a launch may use.

A launch has a block that is the header's or is not, and is large, or small, or small with every integer
that it indexes by a count. So a kernel has at most five variants, whatever it is launched with.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS, SMALL, Assumptions
from warpforth.ir.nodes import Number
from warpforth.ir.types import Array, Scalar
from warpforth.limits import Dim3
from warpforth.runtime.launch.arguments import Argument, Binding


class Promiser(NamedTuple):
    """For the launches that share a plan. They may still differ in the integers that are not dimensions."""

    certain: Assumptions = NO_ASSUMPTIONS
    with_counts: Assumptions = NO_ASSUMPTIONS
    integers: Sequence[int] = ()  # their positions among the params

    @classmethod
    def of(
        cls,
        indexing: frozenset[Scalar],
        binding: Binding,
        scalars: Mapping[str, Number],
        grid: Dim3,
        block: Dim3 | None,
    ) -> "Promiser":
        """`block` is None unless it is the same in most launches, and so worth compiling for."""
        params = [slot.param for slot in binding]
        integers = {n: each for n, each in enumerate(params) if isinstance(each, Scalar) and each in indexing}
        dimensions = frozenset(param for param in integers.values() if param.is_dimension)
        certain = Assumptions(block, is_small=True, counts=dimensions)
        if (
            grid[0] > certain.most_blocks
            or any(isinstance(slot.param, Array) and slot.size > SMALL * slot.param.dtype.size for slot in binding)
            or not all(1 <= scalars[param.name] <= SMALL for param in dimensions)
        ):
            return cls()
        others = [position for position, param in integers.items() if not param.is_dimension]
        return cls(certain, certain._replace(counts=frozenset(integers.values())), others)

    def promises(self, values: Sequence[Argument]) -> Assumptions:
        for position in self.integers:
            packed = values[position]
            if not (isinstance(packed, bytes) and 1 <= int.from_bytes(packed, sys.byteorder) <= SMALL):
                return self.certain
        return self.with_counts
