"""The sanitizer beside a plain CPU run, in time and in memory. Exits with 1 if it misses a target."""

import functools
import multiprocessing
import resource
import sys
import time

import click
import numpy as np

import warpforth as wf
from benchmarks.harness import MATMULS, Matmul, interleaved, print_table
from warpforth.runtime.cpu import workers

_MOST_SLOWDOWN = 50
# Of the memory for each element touched, between the smallest run and the largest.
_MOST_GROWTH = 1.5
_LENGTH = 2**28
_INCREMENT = """\\! kernel increment
\\! param X f64[]
\\! param N i64
\\! grid N 256 /
\\! block 256
GLOBAL-ID X[]@ 1.0 F+ GLOBAL-ID X[]!"""


def slowdown(name: str, problem: Matmul, rounds: int) -> tuple[float, list[object]]:
    kernel, product = problem.kernel(name), problem.poisoned_output()

    def launch(sanitize: bool) -> float:
        start = time.perf_counter()
        if kernel(*problem, product, device="cpu", sanitize=sanitize).findings:
            raise SystemExit(f"the {name} matmul is not clean")
        return time.perf_counter() - start

    times = interleaved(
        {"plain": functools.partial(launch, False), "sanitized": functools.partial(launch, True)}, rounds
    )
    problem.verify(product)
    ratio = times["sanitized"] / times["plain"]
    return ratio, [name, *(f"{seconds * 1e3:.1f}" for seconds in times.values()), f"{ratio:.0f}x"]


def extra_bytes(touched: int) -> int:
    """How far the sanitizer raises this process's peak, over a plain run's, on the start of a far larger array."""
    kernel, data = wf.compile(_INCREMENT), np.zeros(_LENGTH)
    kernel(data, 256, sanitize=True)
    kernel(data, touched, device="cpu")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    kernel(data, touched, sanitize=True)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * (1 if sys.platform == "darwin" else 1024)


@click.command(help=__doc__)
@click.option("--size", default=512, show_default=True)
@click.option("--rounds", default=15, show_default=True)
def main(size: int, rounds: int) -> None:
    # First, because a child starts with its parent's peak.
    counts = [2**21, 2**23, 2**25]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        extras = pool.map(extra_bytes, counts, chunksize=1)
    results = [slowdown(name, Matmul.of_size(size), rounds) for name in MATMULS]
    print(f"f64 matmul, {size}^3, on {workers.processor_name()}; the plain run has {workers.count()} threads\n")
    print_table(["kernel", "plain, ms", "sanitized, ms", "slow-down"], [row for _, row in results])
    each = [extra / count for extra, count in zip(extras, counts, strict=True)]
    print(f"\nreading and writing the start of {_LENGTH:,} f64s\n")
    rows = [
        [f"{count:,}", f"{extra / 2**20:.0f}", f"{extra / count:.1f}"]
        for extra, count in zip(extras, counts, strict=True)
    ]
    print_table(["elements touched", "more memory, MiB", "bytes for each"], rows)
    sys.exit(any(ratio > _MOST_SLOWDOWN for ratio, _ in results) or max(each) > _MOST_GROWTH * min(each))


if __name__ == "__main__":
    main()
