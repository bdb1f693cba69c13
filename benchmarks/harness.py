"""What the benchmarks share: the matmul kernels at any size, interleaved timing, and a table."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import warpforth as wf

PEERS = Path(__file__).parent / "peers"
EXAMPLES = Path(__file__).parents[1] / "examples"
TILE = 16
# Each peer's kernel, with the example that has the same algorithm.
MATMULS = {"naive": "matmul-naive.forth", "tiled": "matmul.forth"}


class Matmul(NamedTuple):
    a: NDArray[Any]
    b: NDArray[Any]

    @classmethod
    def of_size(cls, n: int) -> "Matmul":
        if n <= 0 or n % TILE:
            raise SystemExit(f"the size must be a positive multiple of {TILE}")
        return cls(*np.random.default_rng(0).normal(size=(2, n, n)))

    def kernel(self, name: str) -> wf.Kernel:
        return wf.load(EXAMPLES / MATMULS[name])

    def poisoned_output(self) -> NDArray[Any]:
        return np.full_like(self.a, np.nan)

    def verify(self, *products: NDArray[Any]) -> None:
        expected = self.a @ self.b
        for product in products:
            np.testing.assert_allclose(product, expected, atol=1e-9)


def interleaved(sides: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The median seconds of each side, after one round to warm up. A side returns its own time."""
    times = [{name: run() for name, run in sides.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(each[name] for each in times) for name in sides}


def print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(map(str, row))} |")
