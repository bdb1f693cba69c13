"""What the process still holds after many launches and compilations. CUDA is the stand-in driver, which can count."""

import ctypes
import gc
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import psutil

import warpforth as wf
from benchmarks.harness import Settings, Unavailable
from benchmarks.results import Cell, Figure, Table
from tests import standin
from tests.runtime.producers import settled
from warpforth.runtime import cache
from warpforth.runtime.devices.cuda.device import open_device
from warpforth.runtime.devices.cuda.driver import call
from warpforth.runtime.views.streams import LEGACY_DEFAULT

Step = Callable[[], object]

_LAUNCHES, _COMPILATIONS = 10_000, 1_000
_SOURCE = """\\! kernel step
\\! param X f64[4]
\\! param AT i64[1]
\\! block 4
AT @ TID-X + CELLS X +  DUP F@ FTANH {number}.0 F+  SWAP F!
"""
_ON_THE_DEVICE = ("allocations", "modules", "events", "executable_graphs")
# The allocators' own slack. The smallest block or one object, lost at each launch, is past these.
_MOST = {"heap, KiB": 256, "resident, KiB": 4096, "objects": 50, "threads": 0, **dict.fromkeys(_ON_THE_DEVICE, 0)}
# For each device. llvmlite never frees a pass builder's callbacks, and a builder cannot be used twice.
_KIB_LOST_IN_LLVMLITE = 2


class _Heap(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = (
        ("_before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("_between", ctypes.c_size_t * 2),
        ("used", ctypes.c_size_t),
        ("_after", ctypes.c_size_t * 2),
    )


def run(settings: Settings) -> Iterator[Table]:
    if sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"):
        raise Unavailable("it needs Linux, with glibc 2.33 or later")
    standin.install()
    os.environ[cache.FOLDER_VARIABLE] = "off"
    share = 100 if settings.is_small else 1
    rows = [_row(name, step, 100, _LAUNCHES // share) for name, step in launches().items()]
    repeats = _COMPILATIONS // share
    excused = 2 * repeats * _KIB_LOST_IN_LLVMLITE
    rows.append(_row("compile, launch and drop", compilation(), 100, repeats, excused))
    yield Table("Growth after a warm-up, on the CPU and the stand-in driver (not a GPU)", rows)


def launches() -> dict[str, Step]:
    return {
        f"{kind}, {label}": step
        for device, label in (("cpu", "CPU"), ("cuda", "stand-in"))
        for kind, step in _launches_on(device).items()
    }


def _launches_on(device: str) -> dict[str, Step]:
    kernel, x, at = wf.compile(_SOURCE.format(number=0)), np.zeros(4), np.zeros(1, np.int64)
    resident = [wf.to_device(each, device) for each in (x, at)]
    with wf.record() as recording:
        kernel(*resident, device=device)
        kernel(x, at, device=device)

    def on_new_arrays() -> object:
        array = wf.to_device(x, device)
        kernel(array, resident[1], device=device)
        return array.numpy()

    def refused() -> None:
        with suppress(wf.ArgumentError):
            kernel(x[:3], at, device=device)
            raise AssertionError("the launch was not refused")

    def faulting() -> None:
        with suppress(wf.KernelFault):
            kernel(x, at + 4, device=device)
            raise AssertionError("the launch did not fault")

    def timed_out() -> None:
        with standin.held(LEGACY_DEFAULT), suppress(wf.KernelFault):
            kernel(x, at, device=device, timeout=1e-9)
            raise AssertionError("the launch did not time out")
        with open_device(0).context.current():
            call("cuCtxSynchronize")

    steps: dict[str, Step] = {
        "host arrays": lambda: kernel(x, at, device=device),
        "new device arrays": on_new_arrays,
        "replays": recording.replay,
        "refused": refused,
    }
    return steps | ({"faulting": faulting} if device == "cpu" else {"timed out": timed_out})  # CUDA survives no fault


def compilation() -> Step:
    """Of another source each time, for both devices."""
    numbers = itertools.count(1)

    def step() -> None:
        kernel = wf.compile(_SOURCE.format(number=next(numbers)))
        for device in ("cpu", "cuda"):
            kernel(np.zeros(4), np.zeros(1, np.int64), device=device)

    return step


def growth(step: Step, warm_ups: int, repeats: int, measure: Callable[[], dict[str, int]]) -> dict[str, int]:
    held = []
    for times in (warm_ups, repeats):
        for _ in range(times):
            step()
            cache.forget_recent()  # which has a bound of its own. Emptied only at the end, its pages would stay
        settled()
        held.append(measure())
    return {name: held[1][name] - held[0][name] for name in held[0]}


def counts() -> dict[str, int]:
    live = standin.live_resources()
    in_python = {"objects": len(gc.get_objects()), "threads": threading.active_count()}
    return in_python | {name: live[name] for name in _ON_THE_DEVICE}


def _sizes_and_counts() -> dict[str, int]:
    mallinfo: Any = ctypes.CFUNCTYPE(_Heap)(("mallinfo2", ctypes.CDLL(None)))
    heap, memory = mallinfo(), psutil.Process().memory_info()
    resident = memory.rss - memory.shared  # the system drops and reloads the libraries' pages as it likes
    return {"heap, KiB": (heap.used + heap.mapped) // 1024, "resident, KiB": resident // 1024, **counts()}


def _row(name: str, step: Step, warm_ups: int, repeats: int, excused_kib: int = 0) -> dict[str, Cell]:
    grown = growth(step, warm_ups, repeats, _sizes_and_counts)
    most = {what: slack + excused_kib * what.endswith("KiB") for what, slack in _MOST.items()}
    figures = {what: Figure(amount, "{:,.0f}", at_most=most[what]) for what, amount in grown.items()}
    return {"work": name, "times": repeats, **figures}
