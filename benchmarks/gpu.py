"""The GPU back end's code beside that of the same algorithms in CUDA C, through NVRTC and the same ptxas."""

from collections.abc import Iterator

from benchmarks import nvrtc, sass
from benchmarks.harness import Settings
from benchmarks.results import Cell, Figure, Table
from benchmarks.workloads import WORKLOADS, Workload
from warpforth.backends.nvptx import toolkit

ARCH = "sm_90"
_MOST_CODE = 1.15


def run(settings: Settings) -> Iterator[Table]:
    rows = [_measure_code(WORKLOADS[name]) for name in settings.workloads]
    yield Table(f"Code for {ARCH} beside {nvrtc.version()}'s", rows, charted=["instructions", "registers"])


def _measure_code(workload: Workload) -> dict[str, Cell]:
    texts = workload.kernel().ptx(ARCH), nvrtc.to_ptx(workload.cuda.read_text(encoding="utf-8"), ARCH)
    ours, theirs = (toolkit.assemble(ptx, ARCH) for ptx in texts)
    lengths = [len(sass.Listing.parse(toolkit.disassemble(each.cubin)).opcodes) for each in (ours, theirs)]
    return {
        "kernel": workload.name,
        "instructions": Figure(lengths[0] / lengths[1], at_most=_MOST_CODE),
        "registers": Figure(ours.registers / theirs.registers, at_most=_MOST_CODE),
        "local bytes": Figure(ours.local_bytes, "{:g}", at_most=0),
    }
