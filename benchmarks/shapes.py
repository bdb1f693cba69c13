"""Every op at shapes that are drawn from a seed, on one thread, as a multiple of PyTorch's time."""

import itertools
import statistics
import time
from collections.abc import Iterator

import torch

from benchmarks.harness import Settings, best_of_each
from benchmarks.problems import catalogue
from benchmarks.problems.problem import Problem, Shape
from benchmarks.results import Cell, Figure, Table, milliseconds

_SHAPES = 12  # of each problem
_MOST_MEAN, _MOST_RATIO = 2.0, 5.0


def run(settings: Settings) -> Iterator[Table]:
    torch.manual_seed(settings.seed)
    peer = f"PyTorch {torch.__version__}"
    rows: list[dict[str, Cell]] = []
    all_ratios: list[float] = []
    for problem in catalogue.of_ops(settings.ops):
        shapes = itertools.islice(problem.shapes(settings.seed, is_small=settings.is_small), _SHAPES)
        times = {shape: _times(problem, shape, settings) for shape in shapes}
        ratios = {shape: ours / theirs for shape, (ours, theirs) in times.items()}
        if settings.ops:
            details = [_detail(problem.describe(shape), *each) for shape, each in times.items()]
            yield Table(f"{problem.name}, with {settings.instructions}", details)
        worst = max(ratios, key=ratios.__getitem__)
        rows.append(_summary(problem.name, [*ratios.values()]) | {"its shape": problem.describe(worst)})
        all_ratios += ratios.values()
    title = (
        f"Time at awkward shapes, as a multiple of {peer}'s: one thread, {settings.instructions}, seed {settings.seed}"
    )
    yield Table(title, [*rows, _summary("all", all_ratios)])


def _times(problem: Problem, shape: Shape, settings: Settings) -> tuple[float, float]:
    case = problem.case(shape)
    case.checked_results()
    # On one thread the processor's time is the call's, without that of any other process.
    times = best_of_each({"ours": case.ours, "peer": case.peer}, -(-settings.rounds // 4), time.process_time)
    return times["ours"], times["peer"]


def _detail(shape: str, ours: float, theirs: float) -> dict[str, Cell]:
    times = {"WarpForth, ms": milliseconds(ours), "PyTorch, ms": milliseconds(theirs)}
    return {"shape": shape, **times, "ratio": Figure(ours / theirs)}


def _summary(name: str, ratios: list[float]) -> dict[str, Cell]:
    return {
        "operation": name,
        "geometric mean": Figure(statistics.geometric_mean(ratios), at_most=_MOST_MEAN),
        "worst": Figure(max(ratios), at_most=_MOST_RATIO),
    }
