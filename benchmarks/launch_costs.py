"""What a warm launch and a warm op cost the host: their Python calls, their calls to the driver, and their time."""

import sys
from collections.abc import Callable

import numpy as np

import warpforth as wf
from benchmarks.harness import Settings, interleaved, python_calls, seconds_of
from benchmarks.results import Cell, Figure, Table
from benchmarks.workloads import WORKLOADS
from tests import standin
from warpforth import ops

_LAUNCHES = 32  # enough to include those that poll the earlier ones
_MOST_CALLS = {"saxpy": 15, "ops.rmsnorm": 25}


def measure(settings: Settings) -> Table:
    """It loads the stand-in driver, which can count, so it needs a process of its own."""
    devices = {"CPU": "cpu"}
    if sys.platform == "linux":
        standin.install()
        devices["stand-in"] = "cuda"
    rows = [
        {"call": name, "device": label, **_costs(launch, _MOST_CALLS[name], device, settings)}
        for label, device in devices.items()
        for name, launch in _launches(device).items()
    ]
    return Table("A warm call on device arrays, on the CPU and the stand-in driver (not a GPU)", rows)


def _launches(device: str) -> dict[str, Callable[[], object]]:
    saxpy = WORKLOADS["saxpy"].kernel()
    x, weight, y = (wf.to_device(np.ones(64, np.float32), device) for _ in range(3))
    return {
        "saxpy": lambda: saxpy(2.0, x, y, 64, device=device),
        "ops.rmsnorm": lambda: ops.rmsnorm(x, weight, out=y, device=device),
    }


def _costs(launch: Callable[[], object], most_calls: int, device: str, settings: Settings) -> dict[str, Cell]:
    launch()
    calls = max(len(python_calls(launch)) - 1 for _ in range(_LAUNCHES))
    costs: dict[str, Cell] = {"Python calls": Figure(calls, "{:g}", at_most=most_calls)}
    if device == "cpu":
        seconds = interleaved({"": lambda: seconds_of(launch, 1000)}, settings.rounds)[""]
        return costs | {"driver calls": "", "µs": Figure(seconds * 1e6, "{:.1f}")}
    with standin.driver_calls() as driver_calls:
        for _ in range(_LAUNCHES):
            launch()
    return costs | {"driver calls": Figure(driver_calls.total() / _LAUNCHES, "{:.1f}"), "µs": ""}
