"""Calls LLVM through llvmlite, to parse and optimise a module for either back end."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as binding

from warpforth import forks

VERSION: int = binding.llvm_version_info[0]

# Any thread may be inside LLVM: one that frees a kernel's code, or another library's.
forks.other_locks.append(binding.ffi.lib._lock)


def target(triple: str) -> Any:
    """LLVM's target for a triple."""
    _initialise_native()
    if triple != binding.get_process_triple():
        _initialise_others()
    return binding.Target.from_triple(triple)


@functools.cache
def _initialise_native() -> None:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.initialize_native_asmparser()


@functools.cache
def _initialise_others() -> None:
    """They take 10 MiB of LLVM's pages, which a process that only runs on the CPU is spared."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    # 32-bit shared addresses. It must precede the first NVPTX machine, and no other target reads it.
    binding.set_option("warpforth", "--nvptx-short-ptr")


@contextmanager
def parsed(text: str, machine: Any) -> Iterator[tuple[Any, Any]]:
    """Parses a module in a context of its own, and frees both afterwards, with all of their memory.

    The module must be freed first, or LLVM crashes. The garbage collector would not keep to that order.
    """
    with binding.create_context() as context, parsed_in(context, text, machine) as module:
        yield module, context


@contextmanager
def parsed_in(context: Any, text: str, machine: Any) -> Iterator[Any]:
    """Parses a module in a context, and frees the module afterwards."""
    heading = f'target triple = "{machine.triple}"\ntarget datalayout = "{machine.target_data}"\n'
    with binding.parse_assembly(heading + text, context) as module:
        module.verify()
        yield module


def optimise(module: Any, machine: Any, level: int) -> None:
    """Runs LLVM's standard pipeline. Level 0 inlines only what must be inlined, and takes linear time."""
    tuning = binding.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_unrolling = level > 1
    # Threads are the lanes of a vector already, on both devices.
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    builder = binding.create_pass_builder(machine, tuning)
    passes = builder.getModulePassManager()
    passes.run(module, builder)
    # llvmlite's own finaliser never reaches this method, and leaks the pipeline.
    binding.newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()
