"""How many kernels a hundred calls of each op compile, at random shapes, for the CPU and for an H100's target."""

import itertools
import sys
from collections.abc import Hashable, Iterator
from typing import Any
from unittest import mock

import torch

from benchmarks.harness import Settings
from benchmarks.problems import catalogue
from benchmarks.problems.problem import Problem
from benchmarks.results import Cell, Figure, Table
from tests import standin
from warpforth.ops import executor
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.runtime.compile.specialization import Specialization

_CALLS, _MOST_KERNELS = 100, 8


def run(settings: Settings) -> Iterator[Table]:
    devices = {"CPU": "cpu"}
    if sys.platform == "linux":
        standin.install()
        devices["sm_90"] = "cuda"
    rows: list[dict[str, Cell]] = []
    for problem in catalogue.of_ops(settings.ops):
        counts = kernels_compiled(problem, [*devices.values()], settings)
        figures = {label: Figure(counts[device], "{:g}", at_most=_MOST_KERNELS) for label, device in devices.items()}
        rows.append({"operation": problem.name, **figures})
    yield Table(f"The kernels that {_CALLS} calls compile, with shapes from seed {settings.seed}", rows)


def kernels_compiled(problem: Problem, devices: list[str], settings: Settings) -> dict[str, int]:
    """Counts the different code that the calls ask each device for. None of it is compiled or run."""
    asked: dict[str, set[Hashable]] = {device: set() for device in devices}

    def executable(specialization: Specialization, device: Any, generator: Hashable) -> Any:
        asked[device.label.partition(":")[0]].add((specialization.key, generator))
        return mock.Mock(**{"launcher.return_value.launch": lambda *_: None})

    # Plans that are kept would hide their kernels, and those made here must not outlive the count.
    with (
        mock.patch.object(Specialization, "executable", executable),
        mock.patch.object(executor, "_plans", BoundedTable(executor.MOST_PLANS)),
    ):
        for shape in itertools.islice(problem.shapes(settings.seed, is_small=settings.is_small), _CALLS):
            arguments = [_as_array(each) for each in problem.arguments(*shape)]
            for device in devices:
                problem.ours(*arguments, device=device)
    return {device: len(kernels) for device, kernels in asked.items()}


def _as_array(value: Any) -> Any:
    return value.numpy() if isinstance(value, torch.Tensor) and value.layout == torch.strided else value
