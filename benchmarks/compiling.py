"""The time from source to PTX with nothing cached: in a warm process beside NVRTC, and as a command beside nvcc."""

import functools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import warpforth as wf
from benchmarks import nvrtc
from benchmarks.harness import Clock, Settings, Unavailable, interleaved, seconds_of
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.workloads import WORKLOADS, Workload, WrongResult
from warpforth.backends.nvptx import toolkit
from warpforth.ir import opcodes
from warpforth.runtime import cache

ARCH = "sm_90"
_MOST_TIME = 0.7  # of NVRTC's, as a geometric mean


def run(settings: Settings) -> Iterator[Table]:
    os.environ[cache.FOLDER_VARIABLE] = "off"
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # NVRTC keeps its results in the driver's cache, where there is a driver
    workloads = [WORKLOADS[name] for name in settings.workloads]
    rows = [_measure_call(workload, settings.rounds) for workload in workloads]
    rows.append({"kernel": "geometric mean", "time": _mean_time(rows, has_target=len(rows) == len(WORKLOADS))})
    yield Table(f"Source to PTX, warm and uncached, beside {nvrtc.version()}", rows, charted=["speed-up"])

    if (nvcc := shutil.which("nvcc")) is None:
        raise Unavailable("nvcc is not on the PATH: install the CUDA toolkit")
    with tempfile.TemporaryDirectory() as folder:
        rows = [_measure_command(workload, nvcc, Path(folder), settings.rounds) for workload in workloads]
    yield Table("`warpforth compile`, uncached, beside `nvcc -ptx`", rows, charted=["speed-up"])


def _mean_time(rows: Sequence[Mapping[str, Cell]], *, has_target: bool) -> Figure:
    speed_ups = [cell.value for row in rows if isinstance(cell := row["speed-up"], Figure)]
    return Figure(1 / statistics.geometric_mean(speed_ups), at_most=_MOST_TIME if has_target else None)


def _measure_call(workload: Workload, rounds: int) -> dict[str, Cell]:
    forth, cuda = (path.read_text(encoding="utf-8") for path in (workload.forth, workload.cuda))

    def ours() -> str:
        cache.forget_recent()
        kernel = wf.compile(forth)
        ptx = kernel.ptx(ARCH)
        if kernel.stats.cache_hits:
            raise WrongResult(f"{workload.name} came from a cache")
        return ptx

    theirs = functools.partial(nvrtc.to_ptx, cuda, ARCH)
    for side in (ours, theirs):
        toolkit.assemble(side(), ARCH)
    uses_libdevice = "yes" if _uses_libdevice(wf.compile(forth)) else "no"
    return {
        "kernel": workload.name,
        "libdevice": uses_libdevice,
        **_race(ours, "NVRTC", theirs, rounds, time.process_time),
    }


def _uses_libdevice(kernel: wf.Kernel) -> bool:
    return any(f"{opcode.name} " in kernel.ir() for opcode in opcodes.MATHS)


def _measure_command(workload: Workload, nvcc: str, folder: Path, rounds: int) -> dict[str, Cell]:
    # An installed package has its bytecode, which a checkout may lack. The round that warms up writes it.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}
    outputs = folder / "ours.ptx", folder / "theirs.ptx"
    ours = [sys.executable, "-m", "warpforth", "compile", workload.forth, "--arch", ARCH, "-o", outputs[0]]
    theirs = [nvcc, "-ptx", workload.cuda, "-arch", ARCH, "-o", outputs[1]]
    execute = functools.partial(subprocess.run, env=environment, check=True)
    row = _race(lambda: execute(ours), "nvcc", lambda: execute(theirs), rounds, time.perf_counter)
    if outputs[0].read_text(encoding="utf-8") != workload.kernel().ptx(ARCH):
        raise WrongResult(f"the command's PTX for {workload.name} is not the library's")
    return {"kernel": workload.name, **row}


def _race(
    ours: Callable[[], object], peer: str, theirs: Callable[[], object], rounds: int, clock: Clock
) -> Mapping[str, Cell]:
    times = interleaved(
        {"ours": lambda: seconds_of(ours, 1, clock), "theirs": lambda: seconds_of(theirs, 1, clock)}, rounds
    )
    return {
        "WarpForth, ms": milliseconds(times["ours"]),
        f"{peer}, ms": milliseconds(times["theirs"]),
        "speed-up": Figure(times["theirs"] / times["ours"], at_least=1),
    }
