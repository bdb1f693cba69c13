"""The sanitizer beside a plain CPU run, in time and in memory."""

import functools
import multiprocessing
import resource
import sys
from collections.abc import Iterator

import numpy as np

import warpforth as wf
from benchmarks.harness import Settings, interleaved, seconds_of
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.workloads import WORKLOADS, Workload, WrongResult
from warpforth.runtime.devices.cpu import workers

_TIMED = ("matmul-naive", "matmul-tiled")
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


def slowdown(workload: Workload, settings: Settings) -> dict[str, Cell]:
    kernel, problem = workload.kernel(), workload.problem("small" if settings.is_small else "cpu")
    arguments = problem.fresh_arguments()
    launch = functools.partial(kernel.launch, arguments, device="cpu")
    if launch(sanitize=True).findings:
        raise WrongResult(f"the sanitizer finds a fault in {workload.name}")
    problem.verify(f"the sanitized {workload.name}", arguments[problem.output])
    sides = {"plain": lambda: seconds_of(launch), "sanitized": lambda: seconds_of(lambda: launch(sanitize=True))}
    times = interleaved(sides, settings.rounds)
    return {
        "kernel": workload.name,
        **{f"{side}, ms": milliseconds(seconds) for side, seconds in times.items()},
        "slow-down": Figure(times["sanitized"] / times["plain"], "{:.0f}x", at_most=_MOST_SLOWDOWN),
    }


def extra_bytes(touched: int) -> int:
    """How far the sanitizer raises this process's peak, over a plain run's, on the start of a far larger array."""
    kernel, data = wf.compile(_INCREMENT), np.zeros(_LENGTH)
    kernel(data, 256, sanitize=True)
    kernel(data, touched, device="cpu")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    kernel(data, touched, sanitize=True)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * (1 if sys.platform == "darwin" else 1024)


def run(settings: Settings) -> Iterator[Table]:
    # First, because a child starts with its parent's peak.
    counts = [2**19, 2**20] if settings.is_small else [2**21, 2**23, 2**25]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        extras = pool.map(extra_bytes, counts, chunksize=1)
    least = max(1, min(extra / count for extra, count in zip(extras, counts, strict=True)))
    rows: list[dict[str, Cell]] = [
        {
            "elements touched": f"{count:,}",
            "more memory, MiB": Figure(extra / 2**20, "{:.0f}"),
            "bytes for each": Figure(extra / count, "{:.1f}", at_most=_MOST_GROWTH * least),
        }
        for extra, count in zip(extras, counts, strict=True)
    ]
    yield Table(f"Reading and writing the start of {_LENGTH:,} f64s", rows)
    rows = [slowdown(WORKLOADS[name], settings) for name in _TIMED if name in settings.workloads]
    yield Table(f"On {workers.processor_name()}, where the plain run has {workers.count()} threads", rows)
