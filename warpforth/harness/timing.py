"""Times repeated launches of a kernel."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Budget(NamedTuple):
    """How long to warm up and to time for, in seconds, and the bounds on the number of timed launches."""

    warm_up: float
    timing: float
    fewest_runs: int
    most_runs: int


BENCH = Budget(warm_up=0.1, timing=1.0, fewest_runs=5, most_runs=1000)
TRIAL = Budget(warm_up=0.01, timing=0.05, fewest_runs=3, most_runs=200)


def time_launches(launch: Callable[[], float], budget: Budget, runs: int | None = None) -> list[float]:
    """The kernel's seconds in each of `runs` launches after a warm-up. By default there are as many as the budget has.

    `launch` gives those seconds. It restores the arrays first, so that a kernel that works in place sees the same data.
    """
    launch()  # the first launch may compile, so it is no part of the warm-up
    warm_at = time.perf_counter() + budget.warm_up
    while time.perf_counter() < warm_at:
        launch()
    seconds, end = list[float](), time.perf_counter() + budget.timing
    while len(seconds) < (runs or (budget.most_runs if time.perf_counter() < end else budget.fewest_runs)):
        seconds.append(launch())
    return seconds


def duration(seconds: float) -> str:
    """A kernel's time, as a report writes it."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.2f} {unit}"
