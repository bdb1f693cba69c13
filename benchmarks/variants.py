"""How many kernels a hundred calls of each op compile, at random shapes, for the CPU and for an H100's target."""

import itertools
import sys
from collections.abc import Hashable, Iterator
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from benchmarks.harness import Settings
from benchmarks.problems import catalogue, counted
from benchmarks.problems.problem import Problem
from benchmarks.results import Cell, Figure, Table
from tests import standin
from tests.ops.support import H100, planning_for
from warpforth.ops import numpy_shortcuts
from warpforth.runtime.compile.specialization import Specialization
from warpforth.runtime.devices import choose

_CALLS, _MOST_KERNELS = 100, 8


def run(settings: Settings) -> Iterator[Table]:
    devices = {"CPU": "cpu"}
    if sys.platform == "linux":
        standin.install()
        devices["sm_90"] = "cuda"
    rows: list[dict[str, Cell]] = []
    problems = catalogue.of_ops(settings.ops)
    ops = {each.op for each in problems}
    for problem in [*problems, *(each for each in counted.problems() if each.op in ops)]:
        counts = kernels_compiled(problem, [*devices.values()], settings)
        figures = {label: Figure(counts[device], "{:g}", at_most=_MOST_KERNELS) for label, device in devices.items()}
        rows.append({"operation": problem.name, **figures})
    yield Table(f"The kernels that {_CALLS} calls compile, with shapes from seed {settings.seed}", rows)


def kernels_compiled(problem: Problem, devices: list[str], settings: Settings) -> dict[str, int]:
    """Counts the different code that the calls ask each device for. None of it is compiled or run."""
    asked: dict[str, set[Hashable]] = {device: set() for device in devices}
    idle = mock.Mock(**{"launcher.return_value.launch": lambda *_: None})

    def executable(specialization: Specialization, device: Any, generator: Hashable) -> Any:
        asked[device.label.partition(":")[0]].add((specialization.key, generator))
        return idle

    with (
        mock.patch.object(Specialization, "executable", executable),
        mock.patch.object(numpy_shortcuts, "can_be_keyed", return_value=False),  # a shortcut needs real code
        mock.patch("gguf.quants.dequantize", return_value=np.empty(0)),  # which only the peer reads
    ):
        for shape in itertools.islice(problem.shapes(settings.seed, is_small=settings.is_small), _CALLS):
            with _Unfilled():
                arguments = [_as_array(each) for each in problem.arguments(*shape)]
            for device in devices:
                # The stand-in has few multiprocessors. This also keeps earlier plans out, and drops these afterwards.
                with planning_for(H100 if device == "cuda" else choose(device).target):
                    problem.ours(*arguments, device=device)
            idle.reset_mock()  # which would keep each call's arrays
    return {device: len(kernels) for device, kernels in asked.items()}


class _Unfilled(TorchFunctionMode):  # type: ignore[misc]
    """Leaves random floats undrawn, since no kernel will read them."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (torch.empty if function is torch.randn else function)(*args, **kwargs or {})


def _as_array(value: Any) -> Any:
    return value.numpy() if isinstance(value, torch.Tensor) and value.layout == torch.strided else value
