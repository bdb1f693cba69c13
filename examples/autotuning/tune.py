"""Tunes a matrix product for this machine. Run it twice: the second run finds its choice in the compile cache."""

import sys
from pathlib import Path

import numpy as np

import warpforth as wf

matmul = wf.autotune(
    Path(__file__).with_name("matmul.forth"),
    {"TILE": [8, 16, 32], "ROWS": [1, 4]},
    key=["M", "N", "K"],
    reference=lambda a, b, c: np.matmul(a, b, out=c),
)

size = int(sys.argv[1]) if len(sys.argv) > 1 else 500
a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
c = np.empty_like(a)
result = matmul(a, b, c)

for trial in matmul.trials:
    print(trial.defines, trial.error if trial.seconds is None else f"{trial.seconds * 1e3:.3f} ms")
print(f"best on {result.device}: {matmul.best}")
print(f"largest difference from NumPy: {np.abs(c - a @ b).max():.1e}")
