"""Calls LLVM through llvmlite, to parse and optimise a module for either back end."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as binding

from warpforth import forks

VERSION: int = binding.llvm_version_info[0]
_UNROLLED_SIZES = {2: 150, 3: 300}  # LLVM's own, by level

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
        if '"Debug Info Version"' not in text:  # with which parsing has verified it already
            module.verify()
        yield module


def optimise(module: Any, machine: Any, level: int, is_short: bool = False) -> None:
    """Runs LLVM's standard pipeline. Level 0 inlines only what must be inlined, and takes linear time.

    A short pipeline takes about half the time: it simplifies each function once, unrolls, and infers no alignments.
    """
    tuning = binding.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_unrolling = level > 1 or is_short
    # Threads are the lanes of a vector already, on both devices.
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    builder = binding.create_pass_builder(machine, tuning)
    if is_short:
        _simplify_and_unroll(module, builder)
    else:
        with _freed(builder.getModulePassManager()) as passes:
            passes.run(module, builder)


def _simplify_and_unroll(module: Any, builder: Any) -> None:
    if len(_definitions(module)) > 1:
        with _freed(binding.create_new_module_pass_manager()) as passes:
            passes.add_always_inliner_pass()
            passes.add_global_dead_code_eliminate_pass()
            passes.run(module, builder)
    with _freed(builder.getFunctionPassManager()) as passes, _unrolling_as_at_level_3():
        passes.add_loop_unroll_pass()
        for function in _definitions(module):
            passes.run(function, builder)


@contextmanager
def _unrolling_as_at_level_3() -> Iterator[None]:
    """llvmlite adds the unroller only as at level 2, whose limit on size is an option of the whole process."""
    binding.set_option("warpforth", f"--unroll-threshold-default={_UNROLLED_SIZES[3]}")
    try:
        yield
    finally:
        binding.set_option("warpforth", f"--unroll-threshold-default={_UNROLLED_SIZES[2]}")


def _definitions(module: Any) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration]


@contextmanager
def _freed(passes: Any) -> Iterator[Any]:
    yield passes
    # llvmlite's own finaliser never reaches this method, and leaks the pipeline.
    binding.newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()
