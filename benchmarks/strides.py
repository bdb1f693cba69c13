"""Kernels with `strided` params beside the same ones without: their hot loops for a unit last stride, and CPU times."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import warpforth as wf
from benchmarks import gpu, x86
from benchmarks.harness import Settings, Unavailable, interleaved
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.workloads import WORKLOADS, Problem, Workload, WrongResult
from warpforth.backends.cpu import compiler, jit, processor
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm import toolchain
from warpforth.backends.llvm.host_threads import on_compiler_thread

NAMES = ("saxpy", "softmax")


def run(settings: Settings) -> Iterator[Table]:
    workloads = [WORKLOADS[name] for name in NAMES]
    title = "Instructions in the hot loops with a unit last stride, over those of contiguous params"
    yield Table(f"{title}: SASS for {gpu.ARCH}", [row for each in workloads for row in sass_rows(each)])
    yield Table(f"{title}: the CPU", [row for each in workloads for row in cpu_rows(each)])
    yield Table("Time on the CPU, over that of contiguous params", [_times(each, settings) for each in workloads])


def strided(workload: Workload) -> wf.Kernel:
    return wf.compile(re.sub(r"(?m)^(\\! param \S+ \S+\])$", r"\1 strided", workload.forth.read_text(encoding="utf-8")))


def sass_rows(workload: Workload) -> Iterator[dict[str, Cell]]:
    texts = (kernel.ptx(gpu.ARCH, arguments) for kernel, arguments in _sides(workload))
    ours, plain = (gpu.Code.of(ptx, workload.name, workload.hot_loops) for ptx in texts)
    for work, *costs in zip(workload.hot_loops, ours.hot_loops, plain.hot_loops, strict=True):
        yield _row(workload, " ".join(opcode for opcode, times in work.items() if times), *costs)
    if not workload.hot_loops:
        yield _row(workload, "the whole kernel", ours.instructions, plain.instructions)


def cpu_rows(workload: Workload) -> Iterator[dict[str, Cell]]:
    if not processor.host().triple.startswith("x86_64"):
        raise Unavailable("it can find the CPU's hot loops only in x86 code")
    ours, plain = (x86.hot_loops(_assembly(*side)) for side in _sides(workload))
    if not plain or ours.keys() != plain.keys():
        raise WrongResult(f"the loops of the strided {workload.name} do {list(ours)}, and not {list(plain)}")
    for work, cost in plain.items():
        yield _row(workload, ", ".join(f"{times} {kind}" for kind, times in work), ours[work], cost)


def _sides(workload: Workload) -> list[tuple[wf.Kernel, dict[str, Any]]]:
    """The strided kernel with padded rows, and the plain one."""
    problem = workload.problem("small")
    return [(strided(workload), _laid_out(problem, "padded")), (workload.kernel(), problem.fresh_arguments())]


def _row(workload: Workload, loop: str, ours: float, plain: float) -> dict[str, Cell]:
    ratio = Figure(ours / plain, at_most=1, note=f"{ours:.4g}/{plain:.4g}")
    return {"kernel": workload.name, "loop": loop, "instructions": ratio}


@on_compiler_thread
def _assembly(kernel: wf.Kernel, arguments: dict[str, Any]) -> str:
    """The CPU code that a launch with these arguments runs."""
    call, host = kernel._launcher.check((), arguments), processor.host()
    module, warp, *_ = compiler.emit(call.specialization.function, Options(kernel.name, call.block, host))
    machine = jit.target_machine(host, warp.level)
    with toolchain.parsed(str(module), machine) as (parsed, _):
        toolchain.optimise(parsed, machine, warp.level)
        return str(machine.emit_assembly(parsed))


def _laid_out(problem: Problem, layout: str) -> dict[str, Any]:
    """The arguments, with each array in a larger one: `padded` rows, or every `second` element."""

    def copy(array: NDArray[Any]) -> NDArray[Any]:
        *rows, length = array.shape
        width, part = (length + 16, np.s_[:length]) if layout == "padded" else (2 * length, np.s_[::2])
        view = np.empty((*rows, width), array.dtype)[..., part]
        view[...] = array
        return view

    return {name: copy(each) if isinstance(each, np.ndarray) else each for name, each in problem.arguments.items()}


def _times(workload: Workload, settings: Settings) -> dict[str, Cell]:
    problem, kernel = workload.problem("small" if settings.is_small else "cpu"), strided(workload)
    sides = {
        "contiguous": (workload.kernel(), problem.fresh_arguments()),
        "unit last stride": (kernel, _laid_out(problem, "padded")),
        "last stride 2": (kernel, _laid_out(problem, "second")),
    }
    for name, (each, arguments) in sides.items():
        each.launch(arguments, device="cpu")
        problem.verify(f"{workload.name}, {name},", arguments[problem.output])

    def timer(kernel: wf.Kernel, arguments: dict[str, Any]) -> Callable[[], float]:
        return lambda: kernel.launch(arguments, device="cpu").seconds

    times = interleaved({name: timer(*side) for name, side in sides.items()}, settings.rounds)
    base = times.pop("contiguous")
    ratios = {name: Figure(seconds / base) for name, seconds in times.items()}
    return {"kernel": workload.name, "size": problem.description, "contiguous, ms": milliseconds(base), **ratios}
