"""The calls that a warm launch makes; and on a GPU the host's time for one, beside Triton's, with no wait."""

import functools
import importlib.util
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks import launch_costs
from benchmarks.harness import Settings, interleaved, seconds_of
from benchmarks.results import Figure, Table
from benchmarks.workloads import WORKLOADS

_LAUNCHES = 200  # too few to fill the driver's queue, which would make the host wait


def run(settings: Settings) -> Iterator[Table]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool.submit(launch_costs.measure, settings).result()
    if lacking := _what_is_lacking():
        yield Table("A cached GPU launch beside Triton's", [{"kernel": "saxpy", "speed-up": f"unmeasured: {lacking}"}])
        return
    import torch
    import triton

    saxpy = importlib.import_module("benchmarks.triton_saxpy").saxpy
    workload = WORKLOADS["saxpy"]
    kernel, problem = workload.kernel(), workload.problem("small")
    a, n = float(problem.arguments["A"]), int(problem.arguments["N"])
    x, ours, theirs = (torch.tensor(problem.arguments[name], device="cuda") for name in "XYY")
    launches: dict[str, Callable[[], object]] = {
        "WarpForth": lambda: kernel(a, x, ours, n),
        "Triton": lambda: saxpy[problem.grid](a, x, theirs, n),
    }
    for (side, launch), y in zip(launches.items(), (ours, theirs), strict=True):
        launch()
        problem.verify(f"{side}'s saxpy", y.cpu().numpy())
    sides = {side: functools.partial(_seconds_to_enqueue, launch, torch) for side, launch in launches.items()}
    times = interleaved(sides, settings.rounds)
    figures = {f"{side}, µs": Figure(seconds * 1e6, "{:.1f}") for side, seconds in times.items()}
    speed_up = Figure(times["Triton"] / times["WarpForth"], at_least=1)
    title = f"A cached GPU launch beside Triton {triton.__version__}'s, on {torch.cuda.get_device_name()}"
    yield Table(title, [{"kernel": "saxpy", **figures, "speed-up": speed_up}], charted=["speed-up"])


def _what_is_lacking() -> str | None:
    if absent := [name for name in ("torch", "triton") if importlib.util.find_spec(name) is None]:
        return f"it needs a GPU, and {' and '.join(absent)} installed"
    return None if importlib.import_module("torch").cuda.is_available() else "PyTorch sees no GPU"


def _seconds_to_enqueue(launch: Callable[[], object], torch: Any) -> float:
    torch.cuda.synchronize()
    return seconds_of(launch, _LAUNCHES)
