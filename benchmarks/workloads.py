"""The kernels that are measured. Each is in Forth, OpenCL C and CUDA C, and has NumPy or hashlib for its oracle.

The three take the same params in the same order, and the peers' integers are 32 bits wide.
"""

import copy
import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

import warpforth as wf
from benchmarks.harness import EXAMPLES
from benchmarks.sass import Work
from warpforth.limits import Dim3

KERNELS = Path(__file__).parent / "kernels"

Scale = Literal["small", "cpu", "gpu"]


class WrongResult(Exception):
    pass


class Problem(NamedTuple):
    description: str
    arguments: Mapping[str, Any]  # by the Forth kernel's names
    grid: Dim3
    block: Dim3
    output: str
    expected: NDArray[Any]  # after one launch
    tolerance: float = 0  # as a share of the largest expected value
    outliers: float = 0  # the share of the elements that may be beyond it

    def fresh_arguments(self) -> dict[str, Any]:
        return {**self.arguments, self.output: copy.copy(self.arguments[self.output])}

    def verify(self, side: str, output: NDArray[Any]) -> None:
        is_close = np.abs(output - self.expected) <= self.tolerance * np.abs(self.expected).max()
        if (wrong := is_close.size - np.count_nonzero(is_close)) > self.outliers * is_close.size:
            raise WrongResult(f"{side} differs from its oracle in {wrong:,} of the {is_close.size:,} of {self.output}")


class Workload(NamedTuple):
    name: str
    forth: Path
    problem_of_size: Callable[[int], Problem]
    sizes: tuple[int, int, int]  # for a quick check, for the CPU and for a GPU
    hot_loops: Sequence[Work] = ()  # by which each is found in SASS
    is_compute_bound: bool = False
    most_registers: int | None = None  # a target in place of the usual ratio to the peer's

    def kernel(self) -> wf.Kernel:
        return wf.load(self.forth)

    def problem(self, scale: Scale) -> Problem:
        return self.problem_of_size(self.sizes[("small", "cpu", "gpu").index(scale)])

    @property
    def opencl(self) -> Path:
        return KERNELS / f"{self.name}.cl"

    @property
    def cuda(self) -> Path:
        return KERNELS / f"{self.name}.cu"


def _random(*shape: int, dtype: type[np.floating[Any]] = np.float32) -> NDArray[Any]:
    return np.random.default_rng(0).standard_normal(shape, np.float32).astype(dtype, copy=False)


def _unwritten(like: NDArray[Any]) -> NDArray[Any]:
    return np.full_like(like, np.nan)


def _blocks(n: int, each: int) -> int:
    return -(-n // each)


def _saxpy(n: int) -> Problem:
    x, y = _random(2, n)
    arguments = {"A": np.float32(2.5), "X": x, "Y": y, "N": np.int32(n)}
    return Problem(f"f32, {n:,}", arguments, (_blocks(n, 256), 1, 1), (256, 1, 1), "Y", 2.5 * x + y, 1e-6)


def _matmul(n: int) -> Problem:
    a, b = _random(2, n, n, dtype=np.float64)
    arguments = {"A": a, "B": b, "C": _unwritten(a), "N": np.int32(n)}
    return Problem(f"f64, {n}³", arguments, (n // 16, n // 16, 1), (16, 16, 1), "C", a @ b, 1e-12)


def _softmax(n: int) -> Problem:
    x = _random(rows := 4 * n if n >= 1024 else 8, n)
    powers = np.exp(x, dtype=np.float64)
    arguments = {"X": x, "Y": _unwritten(x), "ROWS": np.int32(rows), "N": np.int32(n)}
    expected = powers / powers.sum(1, keepdims=True)
    return Problem(f"f32, {rows}x{n}", arguments, (rows, 1, 1), (256, 1, 1), "Y", expected, 1e-5)


def _mandelbrot(n: int, limit: int = 256) -> Problem:
    spacing = np.float32(3 / n)
    along = np.arange(n, dtype=np.float32) * spacing
    points = (along - 2 + 1j * (along[:, None] - 1.5)).ravel()
    steps, inside, z = np.full(n * n, limit), np.arange(n * n), np.zeros_like(points)
    for step in range(limit):
        escapes = z.real**2 + z.imag**2 > 4
        steps[inside[escapes]] = step
        inside, z = inside[~escapes], z[~escapes]
        z = z * z + points[inside]
    arguments = {"STEPS": np.full((n, n), -1, np.int32), "N": np.int32(n), "SPACING": spacing, "LIMIT": np.int32(limit)}
    grid = _blocks(n, 16), _blocks(n, 16), 1
    # At the set's edge, one rounding can change the count.
    return Problem(f"f32, {n}², {limit} steps", arguments, grid, (16, 16, 1), "STEPS", steps.reshape(n, n), 0, 0.005)


def _stencil(n: int) -> Problem:
    x, expected = _random(n, n), np.zeros((n, n), np.float32)
    expected[1:-1, 1:-1] = (x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) / 5
    arguments = {"X": x, "Y": np.zeros_like(x), "ROWS": np.int32(n), "COLUMNS": np.int32(n)}
    return Problem(f"f32, {n}²", arguments, (_blocks(n, 32), _blocks(n, 8), 1), (32, 8, 1), "Y", expected, 1e-6)


def _histogram(n: int) -> Problem:
    data = np.random.default_rng(0).integers(256, size=n, dtype=np.uint8)
    arguments = {"BYTES": data, "BINS": np.zeros(256, np.int32), "N": np.int32(n)}
    grid = min(_blocks(n, 4096), 1024), 1, 1
    return Problem(f"u8, {n:,}", arguments, grid, (256, 1, 1), "BINS", np.bincount(data, minlength=256))


def _warp_sum(rows: int, n: int = 256) -> Problem:
    x = _random(rows, n)
    arguments = {"X": x, "SUMS": np.full(rows, np.nan, np.float32), "ROWS": np.int32(rows), "N": np.int32(n)}
    return Problem(f"f32, {rows}x{n}", arguments, (rows // 8, 1, 1), (32, 8, 1), "SUMS", x.sum(1, np.float64), 1e-5)


def _attention(positions: int, features: int = 128, room: int = 65536) -> Problem:
    inputs, expected = _random(3, room, dtype=np.float64), np.zeros(room)
    q, k, v = inputs[:, : positions * features].reshape(3, positions, features)
    weights = np.tril(np.exp(q @ k.T / np.sqrt(features)))
    expected[: v.size] = (weights / weights.sum(1, keepdims=True) @ v).ravel()
    arguments = dict(zip(("QUERIES", "KEYS", "VALUES"), inputs, strict=True))
    arguments |= {"OUT": np.zeros(room), "POSITIONS": np.int32(positions), "FEATURES": np.int32(features)}
    extents = positions, 1, 1
    return Problem(f"f64, {positions}x{features}", arguments, extents, extents, "OUT", expected, 1e-12)


def _sha256(count: int, length: int = 150) -> Problem:
    texts = np.random.default_rng(0).integers(256, size=(count, length), dtype=np.uint8)
    padding = b"\x80" + bytes(-(length + 9) % 64) + (8 * length).to_bytes(8, "big")
    messages = np.hstack([texts, np.tile(np.frombuffer(padding, np.uint8), (count, 1))]).view(np.uint32)
    primes = [n for n in range(2, 312) if all(n % each for each in range(2, n))]
    arguments = {
        "MESSAGES": messages.reshape(count, -1, 16),
        "ROUND-CONSTANTS": np.array([math.cbrt(prime) % 1 * 2**32 for prime in primes]).astype(np.uint32),
        "DIGESTS": np.zeros((count, 8), np.uint32),
        "COUNT": np.int32(count),
        "BLOCKS": np.int32(messages.shape[1] // 16),
    }
    digests = b"".join(hashlib.sha256(text.tobytes()).digest() for text in texts)
    expected = np.frombuffer(digests, ">u4").reshape(count, 8).astype(np.int64)
    grid = _blocks(count, 128), 1, 1
    return Problem(f"{count:,} of {length} bytes", arguments, grid, (128, 1, 1), "DIGESTS", expected)


def _smith_waterman(pairs: int, n: int = 200) -> Problem:
    rng = np.random.default_rng(0)
    queries, references = (rng.integers(4, size=(pairs, length), dtype=np.uint8) for length in (32, n))
    row, best = np.zeros((pairs, n + 1), np.int32), np.zeros(pairs, np.int32)
    columns = np.arange(n + 1, dtype=np.int32)
    for letters in queries.T:
        aligned = row[:, :-1] + np.where(references == letters[:, None], 2, -1)
        row[:, 1:] = np.maximum(np.maximum(aligned, row[:, 1:] - 1), 0)
        row = np.maximum.accumulate(row + columns, axis=1) - columns  # the gaps along the row
        best = np.maximum(best, row.max(1))
    arguments = {"QUERIES": queries, "REFERENCES": references, "SCORES": np.full(pairs, -1, np.int32)}
    arguments |= {"PAIRS": np.int32(pairs), "N": np.int32(n)}
    return Problem(f"{pairs:,} of 32x{n}", arguments, (pairs // 4, 1, 1), (32, 4, 1), "SCORES", best)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("saxpy", KERNELS / "saxpy.forth", _saxpy, (1000, 2**24, 2**26)),
        Workload(
            "matmul-naive",
            EXAMPLES / "matmul-naive.forth",
            _matmul,
            (32, 512, 2048),
            [{"DFMA": 1, "LDG": 2}],
            is_compute_bound=True,
        ),
        Workload(
            "matmul-tiled",
            EXAMPLES / "matmul.forth",
            _matmul,
            (32, 512, 2048),
            [{"DFMA": 16, "LDG": 2}],
            is_compute_bound=True,
        ),
        Workload(
            "softmax",
            KERNELS / "softmax.forth",
            _softmax,
            (700, 1024, 4096),
            [{"LDG": 1, "FMNMX": 1}, {"LDG": 1, "MUFU": 1, "STG": 1}, {"LDG": 1, "MUFU": 0, "STG": 1}],
        ),
        Workload(
            "mandelbrot",
            KERNELS / "mandelbrot.forth",
            _mandelbrot,
            (75, 1024, 2048),
            [{"FSETP": 1}],
            is_compute_bound=True,
        ),
        Workload("stencil", KERNELS / "stencil.forth", _stencil, (45, 4096, 8192)),
        Workload("histogram", EXAMPLES / "histogram.forth", _histogram, (10_000, 2**24, 2**27), [{"ATOMS": 1}]),
        Workload("warp-sum", KERNELS / "warp-sum.forth", _warp_sum, (16, 2**15, 2**18), [{"LDG": 1, "FADD": 1}]),
        # The rest have no OpenCL peers.
        Workload(
            "attention",
            KERNELS / "attention.forth",
            _attention,
            (11, 512, 512),
            [{"DFMA": 1, "LDG": 2}, {"DFMA": 1, "LDG": 1}],
        ),
        Workload("sha256", KERNELS / "sha256.forth", _sha256, (130, 2**16, 2**20), [{"PRMT": 16}]),
        Workload(
            "smith-waterman",
            KERNELS / "smith-waterman.forth",
            _smith_waterman,
            (8, 2**13, 2**16),
            [{"LDG": 1}],
            most_registers=32,  # with which a multiprocessor still holds all the threads that it can
        ),
    )
}
