"""A kernel's graph to machine code in this process."""

import ctypes
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as binding

from warpforth.backends import llvm
from warpforth.backends.cpu import maths
from warpforth.backends.cpu.abi import ENTRY, Cause, Traps
from warpforth.backends.cpu.control import WarpFunction
from warpforth.backends.cpu.driver import Driver
from warpforth.backends.cpu.layout import Layout
from warpforth.backends.cpu.options import Options, Processor
from warpforth.backends.llvm_text import Module
from warpforth.ir.nodes import Function

# A call through this releases the GIL.
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)
_library_number = itertools.count().__next__


@dataclass(frozen=True)
class Program:
    run: Callable[[int, int, int, int], None]
    traps: Traps
    layout: Layout
    lanes: int
    scratch_size: int
    # The operations that one thread executes at most, where that is known.
    work: int | None
    code_size: int
    _owner: object  # the code is freed with this

    @functools.cached_property
    def prints(self) -> bool:
        return any(trap.cause is Cause.PRINT for trap in self.traps)


def compile_kernel(function: Function, options: Options, cache: llvm.Cache) -> Program:
    text, traps = Module(), Traps()
    warp = WarpFunction(text, function, options, traps)
    driver = Driver(text, function, warp, traps)
    ir = str(text)

    def compile_ir() -> bytes:
        machine = _machine(options.processor, warp.level)
        module = llvm.parse(ir, machine, binding.create_context())
        llvm.optimise(module, machine, warp.level)
        return bytes(machine.emit_object(module))

    image = cache(llvm.recipe(ir, binding.get_process_triple(), options.processor, warp.level), compile_ir)
    builder = binding.JITLibraryBuilder().add_object_img(image).add_current_process().export_symbol(ENTRY)
    for imported in maths.vector_library(options.processor.features).values():
        builder.import_symbol(imported.symbol, imported.address)
    library = builder.link(_linker(), f"kernel{_library_number()}")
    run = _SIGNATURE(library[ENTRY])
    return Program(
        run, traps, warp.layout, warp.gang.lanes, driver.scratch_size, warp.regions.total_work, len(image), library
    )


@functools.cache
def _machine(processor: Processor, level: int) -> Any:
    target = llvm.target(binding.get_process_triple())
    return target.create_target_machine(cpu=processor.name, features=processor.features, opt=level, jit=True)


@functools.cache
def _linker() -> Any:
    llvm.target(binding.get_process_triple())  # which code from the cache has not needed
    return binding.create_lljit_compiler()
