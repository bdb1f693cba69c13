"""The library in f32 at several ordinary sizes, on every core, as a share of PyTorch's speed."""

import itertools
import statistics
from collections.abc import Iterator

import torch

from benchmarks.harness import Settings, best_of_each
from benchmarks.problems import catalogue
from benchmarks.problems.problem import Problem, Shape
from benchmarks.results import Cell, Figure, Table, milliseconds
from warpforth.runtime.devices.cpu import workers

_LEAST_MEAN, _LEAST_SHARE = 0.8, 0.4
# In seconds. PyTorch's threads spin for several milliseconds into the next turn, and the system takes as long to give
# a thread that it has woken a core of its own.
_TURN = 0.025

# From the second-level cache to main memory, and not all round numbers.
_ROWS: list[Shape] = [(256, 768), (1000, 1000), (4096, 2048)]
_SHAPES: dict[str, list[Shape]] = {
    "softmax": _ROWS,
    "layer_norm": _ROWS,
    "residual_add": [(1, *shape) for shape in _ROWS],
    "reduce, sum of all": _ROWS,
    "reduce, sum of axis 0 of 2": _ROWS,
    "reduce, sum of axis 1 of 2": _ROWS,
    "matmul": [(256, 256, 256), (500, 700, 300), (1024, 1024, 1024)],
    "attention": [(8, 8, 128, 128, 64), (2, 12, 577, 577, 64), (1, 4, 2048, 2048, 128)],
    "conv2d": [
        (8, 64, 64, 56, 56, 3, 1),
        (8, 256, 256, 14, 14, 3, 1),
        (8, 256, 64, 28, 28, 1, 1),
        (4, 3, 64, 224, 224, 7, 2),
    ],
    "fft": [(4096, 256), (1000, 1000), (256, 4096), (1, 2**20)],
}


def run(settings: Settings) -> Iterator[Table]:
    torch.manual_seed(0)
    torch.set_num_threads(workers.count())
    details: list[dict[str, Cell]] = []
    shares: dict[str, list[float]] = {}
    for problem in [each for each in catalogue.of_ops(settings.ops) if each.name in _SHAPES]:
        for shape in _shapes(problem, settings):
            case = problem.case(shape)
            case.checked_results()
            times = best_of_each({"WarpForth, ms": case.ours, "PyTorch, ms": case.peer}, settings.rounds, turn=_TURN)
            share = times["PyTorch, ms"] / times["WarpForth, ms"]
            shares.setdefault(problem.op, []).append(share)
            figures = {side: milliseconds(seconds) for side, seconds in times.items()}
            details.append({"problem": case.name, **figures, "speed": Figure(share, at_least=_LEAST_SHARE)})
    where = f"PyTorch {torch.__version__}, with {settings.instructions} on {workers.count()} threads"
    yield Table(f"Each size beside {where}", details)
    if shares:
        means = {op: statistics.geometric_mean(each) for op, each in shares.items()}
        rows: list[dict[str, Cell]] = [{"operation": op, "speed": Figure(mean)} for op, mean in means.items()]
        overall = Figure(statistics.geometric_mean(means.values()), at_least=_LEAST_MEAN)
        rows.append({"operation": "geometric mean", "speed": overall})
        yield Table(f"The library's speed beside {where}", rows, charted=["speed"])


def _shapes(problem: Problem, settings: Settings) -> list[Shape]:
    return [*itertools.islice(problem.shapes(0, is_small=True), 1)] if settings.is_small else _SHAPES[problem.name]
