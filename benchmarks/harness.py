"""What the sections share. A section is a module with a docstring and `run(settings) -> Iterator[Table]`."""

import math
import statistics
import sys
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from warpforth.garbage_collection import paused_collector

EXAMPLES = Path(__file__).parents[1] / "examples"

_REST = 0.003  # seconds, for the last side's threads to stop spinning
_TURN = 0.004  # seconds, enough for a short call to find its threads awake and its arrays in the cache

Clock = Callable[[], float]
_Side = TypeVar("_Side", bound=Hashable)


class Settings(NamedTuple):
    workloads: Sequence[str]
    rounds: int
    is_small: bool  # for a check that the benchmarks work, whose times mean nothing
    models: Sequence[str] = ()
    ops: Sequence[str] = ()  # the problems to run, or none for all
    seed: int = 0  # of the shapes that are drawn
    simd: str = ""  # "avx2" or "avx512", for a section that runs with each; empty on other processors

    @property
    def instructions(self) -> str:
        """For a title."""
        return {"avx2": "AVX2", "avx512": "AVX-512"}.get(self.simd, "native instructions")


class Unavailable(Exception):
    """A section's peer is not installed. The message says how to get it."""


def interleaved(sides: Mapping[_Side, Callable[[], float]], rounds: int) -> dict[_Side, float]:
    """The median seconds of each side, after one round to warm up. A side returns its own time."""
    times = [{name: run() for name, run in sides.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(each[name] for each in times) for name in sides}


def seconds_of(run: Callable[[], object], repeats: int = 1, clock: Clock = time.perf_counter) -> float:
    start = clock()
    for _ in range(repeats):
        run()
    return (clock() - start) / repeats


def best_of_each(
    sides: Mapping[_Side, Callable[[], object]], rounds: int, clock: Clock = time.perf_counter, turn: float = _TURN
) -> dict[_Side, float]:
    """The least seconds for one call of each side. They take turns, each after a rest and then for a few calls."""
    best = dict.fromkeys(sides, math.inf)
    for _ in range(rounds):
        for name, run in sides.items():
            time.sleep(_REST)
            end = time.perf_counter() + turn
            best[name] = min(best[name], seconds_of(run, clock=clock))
            while time.perf_counter() < end:
                best[name] = min(best[name], seconds_of(run, clock=clock))
    return best


def python_calls(run: Callable[..., object], *args: object) -> list[str]:
    """The Python functions that are called as `run` runs, itself first. The garbage collector is paused meanwhile."""
    names: list[str] = []
    with paused_collector():
        sys.setprofile(lambda frame, event, _: names.append(frame.f_code.co_qualname) if event == "call" else None)
        try:
            run(*args)
        finally:
            sys.setprofile(None)
    return names


def print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(map(str, row))} |")
