"""What the sections share. A section is a module with a docstring and `run(settings) -> Iterator[Table]`."""

import statistics
import sys
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from warpforth.garbage_collection import paused_collector

EXAMPLES = Path(__file__).parents[1] / "examples"

_Side = TypeVar("_Side", bound=Hashable)


class Settings(NamedTuple):
    workloads: Sequence[str]
    rounds: int
    is_small: bool  # for a check that the benchmarks work, whose times mean nothing
    models: Sequence[str] = ()


class Unavailable(Exception):
    """A section's peer is not installed. The message says how to get it."""


def interleaved(sides: Mapping[_Side, Callable[[], float]], rounds: int) -> dict[_Side, float]:
    """The median seconds of each side, after one round to warm up. A side returns its own time."""
    times = [{name: run() for name, run in sides.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(each[name] for each in times) for name in sides}


def seconds_of(run: Callable[[], object], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        run()
    return (time.perf_counter() - start) / repeats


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
