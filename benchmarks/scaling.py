"""How the time and the memory of checking and compiling grow, when a source is ten times larger."""

import ctypes
import gc
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import warpforth as wf
from benchmarks.harness import Settings, Unavailable
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.sources import BLOCK, SHAPES
from benchmarks.workloads import WrongResult
from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS
from warpforth.runtime import cache, devices
from warpforth.runtime.devices.base import CodeOptions

_FACTOR, _MOST_GROWTH = 10, 12
_MOST_ROUNDS = 2
# The least of a few short runs would be luckier than the least of a few long ones.
_SMALL_REPEATS = 6
_MORE_TO_CHECK = 4  # checking is cheap, and at the sizes for compiling would be lost in the noise
_PROCESS = Path("/proc/self")
_LEAST_BYTES = 2**19  # the allocators' own slack, below which a rise means nothing

_STAGES: dict[str, Callable[[str], object]] = {
    "Checking": wf.check,
    "Compiling to PTX": lambda source: wf.compile(source).ptx(),
    "Compiling for the CPU": lambda source: wf.compile(source)._declared.code(
        devices.choose("cpu").generator(CodeOptions(BLOCK, NO_ASSUMPTIONS, fma=True, bounds_check=True))
    ),
}


class _Cost(NamedTuple):
    seconds: float
    bytes: int


def run(settings: Settings) -> Iterator[Table]:
    if not (_PROCESS / "clear_refs").exists():
        raise Unavailable("it needs Linux, to weigh a process's memory")
    os.environ[cache.FOLDER_VARIABLE] = "off"
    for name, shape in SHAPES.items():
        if any(each.severity == "error" for each in wf.check(shape.source_of_size(2))) == shape.compiles:
            raise WrongResult(f"the checker is wrong about {name}")
    for stage, work in _STAGES.items():
        work(SHAPES["loops"].source_of_size(1))  # so that each child starts with the imports done
        names = [name for name, shape in SHAPES.items() if shape.compiles or work is wf.check]
        yield Table(f"{stage} a source {_FACTOR} times larger", [_measure(stage, name, settings) for name in names])


def _measure(stage: str, name: str, settings: Settings) -> dict[str, Cell]:
    shape = SHAPES[name]
    size = 2 if settings.is_small else shape.size * (_MORE_TO_CHECK if stage == "Checking" and shape.can_grow else 1)
    jobs = [(stage, name, size, _SMALL_REPEATS), (stage, name, size * _FACTOR, 1)] * min(settings.rounds, _MOST_ROUNDS)
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        costs = pool.starmap(_cost, jobs, chunksize=1)
    small, large = (_Cost(*map(min, zip(*costs[start::2], strict=True))) for start in (0, 1))
    return {
        "source": name,
        "size": f"{size * _FACTOR:,}",
        "ms": milliseconds(large.seconds),
        "time": Figure(large.seconds / small.seconds, "{:.1f}x", at_most=_MOST_GROWTH),
        "MiB": Figure(large.bytes / 2**20, "{:.1f}"),
        "memory": Figure(large.bytes / max(small.bytes, _LEAST_BYTES), "{:.1f}x", at_most=_MOST_GROWTH),
    }


def _cost(stage: str, name: str, size: int, repeats: int) -> _Cost:
    """Processor time, and the rise of the peak of resident memory. It needs a process of its own."""
    work, source_of_size = _STAGES[stage], SHAPES[name].source_of_size
    work(source_of_size(3))
    source = source_of_size(size)
    gc.collect()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    (_PROCESS / "clear_refs").write_text("5")  # the peak starts again
    before, start = _peak_bytes(), time.process_time()
    work(source)
    rise = _peak_bytes() - before
    for _ in range(repeats - 1):
        cache.forget_recent()
        work(source)
    return _Cost((time.process_time() - start) / repeats, rise)


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", (_PROCESS / "status").read_text())[0])
