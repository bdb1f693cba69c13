"""The sections, in the order in which they run. Each is a module of this package, as `harness` describes."""

import importlib
import os
from typing import NamedTuple

from benchmarks.harness import Settings, Unavailable
from benchmarks.results import Table
from warpforth.backends.cpu import processor
from warpforth.errors import DeviceError, ToolError


class Section(NamedTuple):
    has_workloads: bool = False  # whether naming a workload implies it
    has_each_simd: bool = False  # whether it runs with AVX2 and with AVX-512
    has_one_thread: bool = False


SECTIONS = {
    "pytorch": Section(has_each_simd=True),
    "shapes": Section(has_each_simd=True, has_one_thread=True),
    "llm": Section(has_each_simd=True),
    "stencils": Section(has_each_simd=True, has_one_thread=True),
    "cpu": Section(has_workloads=True),
    "gpu": Section(has_workloads=True),
    "strides": Section(),
    "compiling": Section(has_workloads=True),
    "variants": Section(),
    "sanitizer": Section(has_workloads=True),
    "debugger": Section(),
    "scaling": Section(),
    "launch": Section(),
    "second_process": Section(),
    "leaks": Section(),
    "server": Section(),
    "toolchain": Section(has_one_thread=True),
    "tables": Section(),
    "ops": Section(),
    "llm_gpu": Section(),
}

# What holds WarpForth, PyTorch with its MKL and oneDNN, and Numba to AVX2, or to one thread.
_AVX2 = {
    processor.VARIABLE: "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NUMBA_CPU_NAME": processor.AVX2.name,
    "NUMBA_CPU_FEATURES": processor.AVX2.features,
}
_ONE_THREAD = dict.fromkeys(("WARPFORTH_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def instruction_sets() -> list[str]:
    """The values of `Settings.simd` that this processor can run."""
    native = processor.native()
    return [name for name, feature in (("avx512", "avx512f"), ("avx2", "avx2")) if native.has(feature)] or [""]


def run_section(name: str, settings: Settings) -> list[Table]:
    """Runs and prints a section. It needs a new process, since the peers read their settings as they are imported."""
    if settings.simd == "avx2" and "avx512" in instruction_sets():
        os.environ.update(_AVX2)
    if SECTIONS[name].has_one_thread:
        os.environ.update(_ONE_THREAD)
    try:
        section = importlib.import_module(f"benchmarks.{name}")
    except ModuleNotFoundError as error:
        raise Unavailable(f"it needs the package {error.name}: `make bench` installs all that is needed") from None
    tables = []
    try:
        for table in section.run(settings):
            if table.rows:
                table.print()
                tables.append(table)
    except (DeviceError, ToolError) as error:
        raise Unavailable(str(error)) from None
    return tables
