"""Random declarations of typed arrays, and data to fill them."""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tests.oracle import samples
from tests.oracle.cells import from_float
from tests.oracle.elements import Element


class Dimension(NamedTuple):
    spelling: str  # a number, a const or a param
    extent: int


@dataclass(frozen=True)
class Layout:
    storage: str  # param, shared or private
    element: Element
    dimensions: tuple[Dimension, ...]

    def __str__(self) -> str:
        return f"{self.element.name.lower()}[{','.join(spelling for spelling, _ in self.dimensions)}]"

    def filled(self, cells: list[int]) -> np.ndarray:
        element = self.element
        kind = "f" if element.is_float else element.name[0].lower()
        dtype = ml_dtypes.bfloat16 if element.name == "BF16" else f"{kind}{element.width}"
        bits = np.array([element.to_bits(cell) for cell in cells], f"u{element.width}")
        return bits.view(dtype).reshape([extent for _, extent in self.dimensions])

    def random_contents(self, rng: random.Random) -> np.ndarray:
        def cell() -> int:
            if self.element.is_float:
                return from_float(samples.any_float(rng))
            half = 256**self.element.width // 2
            return rng.choice([samples.integer(rng), rng.choice([half - 1, half, -1])])

        return self.filled([cell() for _ in range(math.prod(extent for _, extent in self.dimensions))])


def factors(rng: random.Random, count: int) -> list[int]:
    """One or two extents whose product is `count`."""
    first = rng.choice([each for each in range(1, count + 1) if count % each == 0])
    return rng.choice([[count], [first, count // first]])
