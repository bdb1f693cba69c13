"""Compiles a kernel's graph: emits LLVM IR, makes an object file of it, and measures the stack that it needs."""

import ctypes
import dataclasses
from contextlib import nullcontext, suppress
from typing import NamedTuple

from warpforth.backends.cpu import jit
from warpforth.backends.cpu.abi import sanitizer
from warpforth.backends.cpu.abi.places import Trap
from warpforth.backends.cpu.abi.sanitizer import AccessSite
from warpforth.backends.cpu.abi.table import CACHE_LINE
from warpforth.backends.cpu.abi.thread_pool import MAX_STACK_BYTES
from warpforth.backends.cpu.abi.tracing import TracingLayout, WatchedAccess
from warpforth.backends.cpu.analysis.block_tiles.expand import expand_block_tiles
from warpforth.backends.cpu.analysis.effort import Attempt, TooLargeToOptimiseError
from warpforth.backends.cpu.analysis.spans.steps import find_spans
from warpforth.backends.cpu.block_loop import BlockLoop
from warpforth.backends.cpu.code import CpuCode, callers_of
from warpforth.backends.cpu.emit import stack
from warpforth.backends.cpu.emit.spans.functions import Spans
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.cpu.math import libmvec
from warpforth.backends.cpu.options import Options
from warpforth.backends.cpu.processor import Processor
from warpforth.backends.cpu.scheduler.passes import Scheduler
from warpforth.backends.llvm.host_threads import on_compiler_thread
from warpforth.backends.llvm.text import Module
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.nodes import Function
from warpforth.ir.passes.fusing import fuse_multiplies
from warpforth.ir.probes import probes_hidden


class Emitted(NamedTuple):
    """A kernel's LLVM IR, and the emitters that wrote its two functions."""

    module: Module
    warp: WarpFunction
    run: BlockLoop | Scheduler
    function: Function  # with its block tiles expanded


def emit(function: Function, options: Options) -> Emitted:
    """Writes a kernel's LLVM IR, with less ambition each time that it comes out too large to optimise.

    A traced kernel gets a second warp function, with the probes, so that the other blocks run as fast as ever.
    """
    with probes_hidden(function.body) if options.is_traced else nullcontext():
        expanded = _expanded(function, options)
        for attempt in Attempt:
            module = Module()
            with suppress(TooLargeToOptimiseError):  # which the last attempt never raises
                warp = WarpFunction(module, expanded, options, attempt)
                break
    if options.is_traced:
        warp.add_probed(WarpFunction(module, _expanded(function, options), options, attempt, warp))
    if warp.waits.is_scheduled:
        return Emitted(module, warp, Scheduler(module, expanded, warp), expanded)
    keeps_order = options.sanitize or options.is_seeded or options.is_traced
    steps = None if keeps_order or not warp.level else find_spans(warp.body, options.block)
    spans = Spans(module, expanded, warp, steps, options) if steps else None
    return Emitted(module, warp, BlockLoop(module, expanded, warp, spans), expanded)


def _expanded(function: Function, options: Options) -> Function:
    if options.fma and options.processor.has_fma:
        function = dataclasses.replace(function, body=fuse_multiplies(function.body))
    return expand_block_tiles(function, sanitize=options.sanitize)


@on_compiler_thread
def compile_kernel(function: Function, options: Options) -> CpuCode:
    module, warp, run, function = emit(function, options)
    image = jit.compile_object(str(module), options.processor, warp.level)
    stack_size = _measure_stack(image, options.processor, max(warp.frame_size, warp.arguments.launch_size))
    if stack_size > MAX_STACK_BYTES:
        raise TooLargeError(function.site, f"a warp needs more than {MAX_STACK_BYTES:,} bytes of stack")
    access_sites = tuple(warp.probes.sites) if warp.probes else ()
    tracing = _tracing_layout(warp.probed, function)
    places: list[Trap | AccessSite | WatchedAccess] = [
        *warp.traps,
        *access_sites,
        *(tracing.accesses if tracing else ()),
    ]
    return CpuCode(
        callers=callers_of(each.site for each in places),
        image=image,
        processor=options.processor,
        vector_functions=frozenset(libmvec.addresses(options.processor)),
        is_sanitized=warp.probes is not None,
        params=function.params,
        shared=function.shared,
        written=function.written,
        roles=function.roles,
        has_spins=bool(warp.waits.spins),
        pipe_slots=warp.pipe_layout.slots,
        is_scheduled=warp.waits.is_scheduled,
        is_seeded=warp.waits.is_seeded,
        site=function.site,
        lanes=warp.layout.lanes,
        scratch_size=run.scratch_size,
        scratch_offsets=warp.memory_layout.offsets,
        stack_size=stack_size,
        max_operations=warp.regions.total_work,
        traps=tuple(warp.traps),
        host_calls=tuple(warp.host_calls),
        access_sites=access_sites,
        tracing=tracing,
    )


def _tracing_layout(warp: WarpFunction | None, function: Function) -> TracingLayout | None:
    if warp is None or warp.tracer is None:
        return None
    return TracingLayout(
        kinds=tuple(warp.tracer.kinds),
        accesses=tuple(warp.tracer.accesses),
        private=function.private,
        tables=function.tables,
        vector_starts=warp.memory_layout.vector_starts,
        granules=warp.memory_layout.granules,
        interleaved=warp.memory_layout.interleaved,
    )


def _measure_stack(image: bytes, processor: Processor, table_bytes: int) -> int:
    """Links the code for a moment, and asks it how many bytes of stack it takes."""
    # The code may load from its tables ahead of need, so they must exist. It calls nothing, so any address will do.
    memory = ctypes.create_string_buffer(table_bytes + CACHE_LINE)
    uncalled = dict.fromkeys(sanitizer.ENTRIES, ctypes.addressof(memory))
    library = jit.link(image, libmvec.addresses(processor) | uncalled, [stack.MEASURE])
    return int(ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(library[stack.MEASURE])(memory))
