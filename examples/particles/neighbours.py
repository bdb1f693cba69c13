"""Finds the neighbours of particles in the unit cube, by sorting them into cells. Every step runs on the device."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import warpforth as wf
from warpforth import ops

KERNELS = wf.load_all(Path(__file__).with_name("particles.forth"))
PARTICLE = KERNELS["search"].records["PARTICLE"]  # NumPy's type for the record


def find_neighbours(particles: Any, radius: float, device: str | None = None) -> Any:
    """The particles in the order of their cells, each with its `neighbours` and its `nearest` filled in."""
    # Cells are a little wider than the radius, and there are no more of them than particles.
    side = max(int(min(0.99 / radius, len(particles) ** (1 / 3))), 1)
    unsorted = wf.to_device(particles, device)
    keys, counts = wf.empty(len(particles), "i32", device), wf.zeros(side**3 + 1, "i32", device)
    by_cell = wf.empty(len(particles), PARTICLE, device)

    KERNELS["find-cells"](unsorted, keys, counts, side, device=device)
    order, starts = ops.argsort(keys, device=device), ops.cumsum(counts, device=device)
    KERNELS["reorder"](unsorted, order, by_cell, device=device)
    KERNELS["search"](by_cell, starts, side, radius, device=device)
    return by_cell.numpy()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    particles = np.zeros(count, PARTICLE)
    particles["id"], particles["pos"] = np.arange(count), np.random.default_rng(0).random((count, 3))

    find_neighbours(particles, 0.01)  # the first call compiles
    began = time.perf_counter()
    found = find_neighbours(particles, 0.01)
    print(f"{found['neighbours'].mean():.2f} neighbours each, found in {time.perf_counter() - began:.3f} s")
