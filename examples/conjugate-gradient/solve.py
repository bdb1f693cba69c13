"""Solves Poisson's equation on a square by conjugate gradient, in f64. It needs SciPy, for the matrix."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import warpforth as wf
from warpforth import ops

KERNELS = wf.load_all(Path(__file__).with_name("conjugate-gradient.forth"))
STEPS_PER_CHECK = 25


def solve(matrix: Any, b: Any, tolerance: float = 1e-10, device: str | None = None) -> tuple[Any, int]:
    """The solution for a symmetric, positive definite CSR matrix, and the number of steps that it took."""
    indptr, indices, data, r, p = (
        wf.to_device(each, device) for each in (matrix.indptr, matrix.indices, matrix.data, b, b)
    )
    x, ap = (wf.zeros(len(b), "f64", device) for _ in range(2))
    curvature, shrinkage = (wf.zeros(1, "f64", device) for _ in range(2))
    squares = wf.to_device(np.array([b @ b]), device)

    with wf.record() as step:
        ops.spmv(indptr, indices, data, p, out=ap, device=device)
        KERNELS["dot"](p, ap, curvature, device=device)
        KERNELS["descend"](x, r, p, ap, curvature, squares, shrinkage, device=device)
        KERNELS["turn"](p, r, shrinkage, device=device)

    # On a GPU a step is one graph launch, and a check is the only copy to the host: eight bytes.
    for steps in range(1, 10 * len(b) + STEPS_PER_CHECK, STEPS_PER_CHECK):
        if squares.numpy()[0] <= tolerance**2 * (b @ b):
            return x.numpy(), steps
        step.replay(times=STEPS_PER_CHECK)
    raise ArithmeticError("conjugate gradient did not converge: is the matrix symmetric and positive definite?")


def laplacian(side: int) -> Any:
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line, format="csr")


if __name__ == "__main__":
    side = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    matrix, b = laplacian(side), np.ones(side * side)
    x, steps = solve(matrix, b)
    print(f"{steps} steps; the residual is {np.linalg.norm(b - matrix @ x) / np.linalg.norm(b):.1e} of b")
