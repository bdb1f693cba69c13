"""What the sections share. A section is a module with a docstring and `run(settings) -> Iterator[Table]`."""

import statistics
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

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


def print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(map(str, row))} |")
