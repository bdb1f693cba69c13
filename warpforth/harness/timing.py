"""Times repeated launches of a kernel."""

import time
from collections.abc import Mapping

from warpforth.harness.elements import Data
from warpforth.harness.workload import LaunchOptions, Workload

_WARM_UP_SECONDS = 0.1
_TIMING_SECONDS = 1.0
_FEWEST_RUNS, _MOST_RUNS = 5, 1000


def time_launches(
    workload: Workload, options: LaunchOptions, initial_arrays: Mapping[str, Data], runs: int | None = None
) -> list[float]:
    """The kernel's seconds in each of `runs` launches after a warm-up. By default they take about a second in all.

    `initial_arrays` are restored before every launch, so that a kernel that works in place sees the same data.
    """

    def launch() -> float:
        for name, array in initial_arrays.items():
            workload.args[name][...] = array
        return workload.launch(options).seconds

    launch()  # the first launch may compile, so it is no part of the warm-up
    warm_at = time.perf_counter() + _WARM_UP_SECONDS
    while time.perf_counter() < warm_at:
        launch()
    seconds, end = list[float](), time.perf_counter() + _TIMING_SECONDS
    while len(seconds) < (runs or (_MOST_RUNS if time.perf_counter() < end else _FEWEST_RUNS)):
        seconds.append(launch())
    return seconds
