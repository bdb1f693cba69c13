"""The GPU back end beside the same algorithms in CUDA C, through NVRTC: their code anywhere, and times on a GPU."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import warpforth as wf
from benchmarks import main_loops, nvrtc, sass
from benchmarks.harness import Settings, interleaved
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.workloads import KERNELS, WORKLOADS, Workload, WrongResult
from warpforth.backends.nvptx import toolkit
from warpforth.runtime.devices.cuda import platform, ptx_files
from warpforth.runtime.devices.cuda.device import CudaDevice

ARCH = "sm_90"
_MOST_CODE, _MOST_TIME = 1.15, 1.05
_INSTRUCTIONS, _HOT_LOOP, _REGISTERS = "instructions", "hot loop", "registers"
# The element types and lengths of the runs of neighbours that a thread takes, with each type as NumPy and C have it.
_RUNS = (("float32", "float", 2), ("float32", "float", 4), ("float32", "float", 16), ("float64", "double", 2))


class Code(NamedTuple):
    instructions: int
    hot_loops: list[float]  # instructions for an iteration of each
    registers: int
    local_bytes: int
    accesses: sass.Accesses

    @classmethod
    def of(cls, ptx: str, name: str, hot_loops: Sequence[sass.Work] = ()) -> "Code":
        assembly = toolkit.assemble(ptx, ARCH)
        listing = sass.Listing.parse(text := toolkit.disassemble(assembly.cubin))
        costs = []
        for work in hot_loops:
            if (cost := listing.cost_of_an_iteration(work)) is None:
                raise WrongResult(f"no loop in the SASS of {name} does the work {work}")
            costs.append(cost)
        return cls(len(listing.opcodes), costs, assembly.registers, assembly.local_bytes, sass.Accesses.parse(text))


def run(settings: Settings) -> Iterator[Table]:
    launched, portable = [], []
    for workload in map(WORKLOADS.__getitem__, settings.workloads):
        kernel, problem = workload.kernel(), workload.problem("small")  # the variant is that of the other sizes
        texts = _peer_ptx(workload, ARCH), kernel.ptx(ARCH, problem.arguments), kernel.ptx(ARCH)
        peer, variant, general = (Code.of(ptx, workload.name, workload.hot_loops) for ptx in texts)
        launched.append(_compare(workload, variant, peer, _MOST_CODE) | _read_only_loads(variant, peer))
        portable.append(_compare(workload, general, peer, None))
    title = f"Size of the code for {ARCH} that a launch runs, over {nvrtc.version()}'s"
    yield Table(title, launched, charted=[_INSTRUCTIONS, _HOT_LOOP, _REGISTERS])
    yield Table("The same for the code that suits any launch, where the peer's indices would overflow", portable)
    title = f"Code in which a thread takes neighbours one at a time, from aligned arrays, over {nvrtc.version()}'s"
    yield Table(title, [_compare_runs(*each) for each in _RUNS])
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


def _ratio(pair: tuple[float, float] | None, most: float | None) -> Cell:
    return Figure(pair[0] / pair[1], at_most=most, note="{:.4g}/{:.4g}".format(*pair)) if pair else ""


def _read_only_loads(ours: Code, peer: Code) -> dict[str, Cell]:
    """Unrolling may differ, which changes the share of a kernel that also loads what it writes."""
    least = peer.accesses.read_only_share / _MOST_CODE
    return {"read-only loads": Figure(ours.accesses.read_only_share, "{:.0%}", at_least=least)}


def _compare_runs(dtype: str, c_type: str, length: int) -> dict[str, Cell]:
    cuda = f"using T = {c_type};\nconstexpr int RUN = {length};\n{(KERNELS / 'runs.cu').read_text(encoding='utf-8')}"
    arrays = {name: wf.zeros((64, length), dtype, device="cpu") for name in "XY"}
    ours = Code.of(wf.load(KERNELS / "runs.forth").ptx(ARCH, arrays), "runs")
    peer = Code.of(nvrtc.to_ptx(cuda, ARCH), "runs")
    return {
        "run": f"{length} of {dtype}",
        _INSTRUCTIONS: _ratio((ours.instructions, peer.instructions), _MOST_CODE),
        "global accesses": _ratio((ours.accesses.total, peer.accesses.total), 1),
        **_read_only_loads(ours, peer),
    }


def _compare(workload: Workload, ours: Code, peer: Code, most: float | None) -> dict[str, Cell]:
    most_registers = most and (workload.most_registers / peer.registers if workload.most_registers else most)
    worst_loop = max(zip(ours.hot_loops, peer.hot_loops, strict=True), key=lambda pair: pair[0] / pair[1], default=None)
    return {
        "kernel": workload.name,
        _INSTRUCTIONS: _ratio((ours.instructions, peer.instructions), most),
        _HOT_LOOP: _ratio(worst_loop, most),
        _REGISTERS: _ratio((ours.registers, peer.registers), most_registers),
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
