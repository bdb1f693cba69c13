"""A kernel's graph to machine code in this process."""

import ctypes
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import llvmlite.binding as binding

from warpforth.backends.cpu import thread_pool
from warpforth.backends.cpu.abi.kernel import ENTRY, Cause, Traps, launch_size
from warpforth.backends.cpu.abi.sanitizer import WatchedSite
from warpforth.backends.cpu.analysis.effort import Attempt, TooLargeToOptimiseError
from warpforth.backends.cpu.analysis.memory_layout import Layout
from warpforth.backends.cpu.block_loop import Driver
from warpforth.backends.cpu.emit import stack
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.cpu.math import library_calls
from warpforth.backends.cpu.options import Options, Processor, host
from warpforth.backends.cpu.sanitizer import library
from warpforth.backends.llvm import toolchain
from warpforth.backends.llvm.host_threads import on_compiler_thread
from warpforth.backends.llvm.text import Module
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.nodes import Function

_LIBRARIES_IN_A_LINKER = 20
_library_number = itertools.count().__next__
_watch_libraries: dict[Processor, Any] = {}


@dataclass(frozen=True)
class Program:
    entry: int  # its address
    traps: Traps
    watched_sites: list[WatchedSite]
    layout: Layout
    lanes: int
    scratch_size: int
    needs_deep_stack: bool  # and so runs only on helpers
    # The operations that one thread executes at most, where that is known.
    work: int | None
    code_size: int
    prints: bool
    _owner: object  # the code is freed with this


@on_compiler_thread
def compile_kernel(function: Function, options: Options, cache: toolchain.Cache) -> Program:
    for attempt in Attempt:
        text, traps = Module(), Traps()
        with suppress(TooLargeToOptimiseError):  # which the last never raises
            warp = WarpFunction(text, function, options, traps, attempt)
            break
    driver = Driver(text, function, warp, traps)
    imports = {each.symbol: each.address for each in library_calls.vector_library(options.processor.features).values()}
    if options.sanitize:
        imports |= {entry: _watch_library(options.processor, cache)[entry] for entry in library.ENTRIES}
    image = _compile(str(text), options.processor, warp.level, cache)
    linked = _link(image, imports, [ENTRY, stack.MEASURE])
    stack_size = stack.measure(linked[stack.MEASURE], max(warp.frame_size, launch_size(len(function.params))))
    if stack_size > stack.MOST_BYTES:
        raise TooLargeError(function.site, f"a warp needs more than {stack.MOST_BYTES:,} bytes of stack")
    return Program(
        entry=linked[ENTRY],
        traps=traps,
        watched_sites=warp.probes.sites if warp.probes else [],
        layout=warp.layout,
        lanes=warp.gang.lanes,
        scratch_size=driver.scratch_size,
        needs_deep_stack=stack_size > stack.MOST_BYTES_OF_A_CALLER,
        work=warp.regions.total_work,
        code_size=len(image),
        prints=any(trap.cause is Cause.PRINT for trap in traps),
        _owner=linked,
    )


class CrewLibrary(NamedTuple):
    lead: Callable[[int, bytes, int, int], int]
    serve: Callable[[int, int], None]
    owner: object


@functools.cache
@on_compiler_thread
def crew_library(cache: toolchain.Cache) -> CrewLibrary:
    image = _compile(str(thread_pool.build(host().triple)), host(), 1, cache)
    linked = _link(image, thread_pool.imports(), [thread_pool.LEAD, thread_pool.SERVE])
    # The first keeps the GIL, and raises what the code has left set. The second releases it.
    lead = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)
    serve = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
    return CrewLibrary(lead(linked[thread_pool.LEAD]), serve(linked[thread_pool.SERVE]), linked)


def _compile(ir: str, processor: Processor, level: int, cache: toolchain.Cache) -> bytes:
    def compile_ir() -> bytes:
        machine = _machine(processor, level)
        with toolchain.parsed(ir, machine) as (module, _):
            toolchain.optimise(module, machine, level)
            return bytes(machine.emit_object(module))

    return cache(toolchain.recipe(ir, processor, level), compile_ir)


def _link(image: bytes, imports: Mapping[str, int], exports: Sequence[str]) -> Any:
    builder = binding.JITLibraryBuilder().add_object_img(image).add_current_process()
    for symbol, address in imports.items():
        builder.import_symbol(symbol, address)
    for symbol in exports:
        builder.export_symbol(symbol)
    number = _library_number()
    return builder.link(_linker(number // _LIBRARIES_IN_A_LINKER), f"kernel{number}")


def _watch_library(processor: Processor, cache: toolchain.Cache) -> Any:
    if processor not in _watch_libraries:
        linked = _link(_compile(str(library.build()), processor, 2, cache), {}, library.ENTRIES)
        _watch_libraries.setdefault(processor, linked)  # another thread's may be in use by now
    return _watch_libraries[processor]


@functools.cache
def _machine(processor: Processor, level: int) -> Any:
    target = toolchain.target(processor.triple)
    return target.create_target_machine(cpu=processor.name, features=processor.features, opt=level, jit=True)


@functools.lru_cache(1)
def _linker(_generation: int) -> Any:
    """One keeps 10 KB for each library that it has ever had. It is freed once it is replaced and those have gone."""
    toolchain.target(binding.get_process_triple())  # which code from the cache has not needed
    return binding.create_lljit_compiler()
