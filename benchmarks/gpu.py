"""The GPU back end beside the same algorithms in CUDA C, through NVRTC: their code anywhere, and times on a GPU."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks import main_loops, nvrtc, sass
from benchmarks.harness import Settings, interleaved
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.workloads import WORKLOADS, Workload, WrongResult
from warpforth.backends.nvptx import toolkit
from warpforth.runtime.devices.cuda import platform, ptx_files
from warpforth.runtime.devices.cuda.device import CudaDevice

ARCH = "sm_90"
_MOST_CODE, _MOST_TIME = 1.15, 1.05
_INSTRUCTIONS, _HOT_LOOP, _REGISTERS = "instructions", "hot loop", "registers"


class Code(NamedTuple):
    instructions: int
    hot_loops: list[float]  # instructions for an iteration of each
    registers: int
    local_bytes: int

    @classmethod
    def of(cls, ptx: str, workload: Workload) -> "Code":
        assembly = toolkit.assemble(ptx, ARCH)
        listing = sass.Listing.parse(toolkit.disassemble(assembly.cubin))
        costs = []
        for work in workload.hot_loops:
            if (cost := listing.cost_of_an_iteration(work)) is None:
                raise WrongResult(f"no loop in the SASS of {workload.name} does the work {work}")
            costs.append(cost)
        return cls(len(listing.opcodes), costs, assembly.registers, assembly.local_bytes)


def run(settings: Settings) -> Iterator[Table]:
    launched, portable = [], []
    for workload in map(WORKLOADS.__getitem__, settings.workloads):
        kernel, problem = workload.kernel(), workload.problem("small")  # the variant is that of the other sizes
        peer = Code.of(_peer_ptx(workload, ARCH), workload)
        launched.append(_compare(workload, Code.of(kernel.ptx(ARCH, problem.arguments), workload), peer, _MOST_CODE))
        portable.append(_compare(workload, Code.of(kernel.ptx(ARCH), workload), peer, None))
    title = f"Size of the code for {ARCH} that a launch runs, over {nvrtc.version()}'s"
    yield Table(title, launched, charted=[_INSTRUCTIONS, _HOT_LOOP, _REGISTERS])
    yield Table("The same for the code that suits any launch, where the peer's indices would overflow", portable)
    loops = [main_loops.compare(name) for name in main_loops.DESIGNS if set(settings.workloads) == set(WORKLOADS)]
    yield Table(f"Instructions in the library's main loops for {main_loops.ARCH}, over {nvrtc.version()}'s", loops)
    if not isinstance(gpu := platform.automatic_device(), CudaDevice):
        print("There is no GPU, so nothing was timed.\n")
        return
    rows = [measure_time(WORKLOADS[name], gpu, settings) for name in settings.workloads]
    if "stand-in" in gpu.name:
        print(f"Every result was right on the {gpu.name}, whose times mean nothing.\n")
    else:
        yield Table(f"Time on {gpu.name}, over {nvrtc.version()}'s", rows, charted=["time"])


def _peer_ptx(workload: Workload, arch: str) -> str:
    return nvrtc.to_ptx(workload.cuda.read_text(encoding="utf-8"), arch)


def _compare(workload: Workload, ours: Code, peer: Code, most: float | None) -> dict[str, Cell]:
    def ratio(pair: tuple[float, float] | None, most: float | None = most) -> Cell:
        return Figure(pair[0] / pair[1], at_most=most, note="{:.4g}/{:.4g}".format(*pair)) if pair else ""

    most_registers = most and (workload.most_registers / peer.registers if workload.most_registers else most)
    worst_loop = max(zip(ours.hot_loops, peer.hot_loops, strict=True), key=lambda pair: pair[0] / pair[1], default=None)
    return {
        "kernel": workload.name,
        _INSTRUCTIONS: ratio((ours.instructions, peer.instructions)),
        _HOT_LOOP: ratio(worst_loop),
        _REGISTERS: ratio((ours.registers, peer.registers), most_registers),
        "local bytes": Figure(ours.local_bytes, "{:g}", at_most=0),
    }


def measure_time(workload: Workload, gpu: CudaDevice, settings: Settings) -> dict[str, Cell]:
    """Each side's time is that of its kernel alone, by the device's clock."""
    kernel, problem = workload.kernel(), workload.problem("small" if settings.is_small else "gpu")
    peer = gpu.load_ptx(_peer_ptx(workload, gpu.target.architecture), workload.name.replace("-", "_"))
    ours, theirs = problem.fresh_arguments(), problem.fresh_arguments()
    sides: dict[str, Callable[[], float]] = {
        "WarpForth": lambda: kernel.launch(ours, device=gpu.label).seconds,
        "CUDA C": functools.partial(ptx_files.run, peer, list(theirs.values()), problem.grid, problem.block),
    }
    for (side, launch), arguments in zip(sides.items(), (ours, theirs), strict=True):
        launch()
        problem.verify(f"{side}'s {workload.name}", arguments[problem.output])
    times = interleaved(sides, settings.rounds)
    return {
        "kernel": workload.name,
        "size": problem.description,
        **{f"{side}, ms": milliseconds(seconds) for side, seconds in times.items()},
        "time": Figure(times["WarpForth"] / times["CUDA C"], at_most=_MOST_TIME),
    }
