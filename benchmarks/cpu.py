"""The CPU back end, with bounds checks on, beside PoCL at its best setting."""

import functools
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from unittest import mock

import warpforth as wf
from benchmarks import opencl
from benchmarks.harness import Settings, interleaved, seconds_of
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.workloads import WORKLOADS, Workload
from warpforth.runtime.devices.cpu import workers

_LEAST_MEAN, _LEAST_SPEED_UP, _LEAST_GAIN_FROM_A_SECOND_CORE = 2.0, 0.8, 1.7
_EMPTY_LAUNCHES = 500
_REST = 0.002  # seconds, for the last side's threads to stop spinning


def run(settings: Settings) -> Iterator[Table]:
    available = [workload for workload in WORKLOADS.values() if workload.opencl.exists()]
    chosen = [workload for workload in available if workload.name in settings.workloads]
    with opencl.every_method() as peers:
        rows = [_measure(workload, peers, settings) for workload in chosen]
        if chosen == available:
            ratios = [cell.value for row in rows if isinstance(cell := row["speed-up"], Figure)]
            mean = Figure(statistics.geometric_mean(ratios), at_least=_LEAST_MEAN)
            least = Figure(min(ratios), at_least=_LEAST_SPEED_UP)
            rows += [{"kernel": "geometric mean", "speed-up": mean}, {"kernel": "least", "speed-up": least}]
        title = f"Speed beside {peers[0].version}, on {workers.processor_name()} with {workers.count()} threads"
        yield Table(title, rows, charted=["speed-up"])
        yield Table("A cached launch, and the wait for it", [_measure_empty_launch(peers[0], settings.rounds)])


def _measure(workload: Workload, peers: Sequence[opencl.Pocl], settings: Settings) -> dict[str, Cell]:
    problem = workload.problem("small" if settings.is_small else "cpu")
    kernel, arguments = workload.kernel(), problem.fresh_arguments()
    launch = functools.partial(kernel.launch, arguments, device="cpu", bounds_check=True)
    launch()
    problem.verify(f"WarpForth's {workload.name}", arguments[problem.output])

    theirs = {label: side for peer in peers for label, side in peer.load(workload, problem).items()}
    sides: dict[str, Callable[[], float]] = {"ours": functools.partial(seconds_of, launch), **theirs}
    if shows_scaling := workload.is_compute_bound and workers.count() > 1:
        sides |= {f"{threads} threads": functools.partial(_seconds_with, threads, launch) for threads in (1, 2)}
    times = interleaved(
        {label: functools.partial(_after_a_rest, side) for label, side in sides.items()}, settings.rounds
    )
    best = min(theirs, key=times.__getitem__)
    row: dict[str, Cell] = {
        "kernel": workload.name,
        "size": problem.description,
        "WarpForth, ms": milliseconds(times["ours"]),
        "PoCL, ms": milliseconds(times[best]),
        "its best setting": best,
        "speed-up": Figure(times[best] / times["ours"], at_least=_LEAST_SPEED_UP),
    }
    if shows_scaling:
        row["second core"] = Figure(times["1 threads"] / times["2 threads"], at_least=_LEAST_GAIN_FROM_A_SECOND_CORE)
    return row


def _after_a_rest(side: Callable[[], float]) -> float:
    time.sleep(_REST)
    return side()


def _seconds_with(threads: int, launch: Callable[[], object]) -> float:
    with mock.patch.dict(os.environ, {workers.VARIABLE: str(threads)}):
        return seconds_of(launch)


def _measure_empty_launch(peer: opencl.Pocl, rounds: int) -> dict[str, Cell]:
    launch = functools.partial(wf.compile("\\! kernel empty"), device="cpu")
    sides = {
        "ours": lambda: seconds_of(launch, _EMPTY_LAUNCHES),
        "peer": lambda: peer.time_empty_launch(_EMPTY_LAUNCHES),
    }
    times = interleaved(sides, rounds)
    return {
        "kernel": "empty",
        "WarpForth, µs": Figure(times["ours"] * 1e6, "{:.1f}"),
        "PoCL, µs": Figure(times["peer"] * 1e6, "{:.1f}"),
        "speed-up": Figure(times["peer"] / times["ours"], at_least=1),
    }
