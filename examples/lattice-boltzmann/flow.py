"""Drives a fluid past a cylinder until it sheds vortices, and draws them in vortices.png."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import warpforth as wf

KERNELS = wf.load_all(Path(__file__).with_name("lattice-boltzmann.forth"))


def simulate(solid: Any, pairs: int, *, speed: float, viscosity: float, push: float, device: str | None = None) -> Any:
    """The velocities, as [H, W, 2], after so many pairs of steps around the cells that are `solid`."""
    walls, velocities = wf.to_device(solid, device), wf.empty((*solid.shape, 2), "f32", device)
    even, odd = (wf.zeros((9, *solid.shape), "f32", device) for _ in range(2))
    KERNELS["start"](even, speed, device=device)
    with wf.record() as two_steps:
        KERNELS["step"](even, odd, walls, viscosity, push, device=device)
        KERNELS["step"](odd, even, walls, viscosity, push, device=device)
    two_steps.replay(times=pairs - 1)
    KERNELS["velocity"](even, walls, velocities, device=device)
    return velocities.numpy()


if __name__ == "__main__":
    pairs = int(sys.argv[1]) if len(sys.argv) > 1 else 4000
    y, x = np.indices((160, 640))
    cylinder = np.hypot(y - 79.3, x - 100) < 14  # lopsided, since a symmetric wake never starts to swing

    began = time.perf_counter()
    u = simulate(cylinder, pairs, speed=0.1, viscosity=0.015, push=2e-6)
    print(f"{2 * pairs * cylinder.size / (time.perf_counter() - began) / 1e6:.0f} million cells a second")

    spin = np.tanh(100 * (np.gradient(u[..., 1], axis=1) - np.gradient(u[..., 0], axis=0)))
    colours = np.stack([1 + spin.clip(max=0), 1 - abs(spin), 1 - spin.clip(min=0)], -1) * ~cylinder[..., None]
    Image.fromarray((255 * colours).astype(np.uint8)).save("vortices.png")
