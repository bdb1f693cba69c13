"""Compiles LLVM IR to object files, and links those into this process."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import llvmlite.binding as binding

from warpforth.backends.cpu.processor import Processor
from warpforth.backends.llvm import toolchain

# A linker keeps 10 KB for each library that it has ever had, so it is replaced now and then.
_LIBRARIES_IN_A_LINKER = 20
_library_number = itertools.count().__next__


class Library(Protocol):
    """Linked code. Its memory is freed with this object."""

    def __getitem__(self, symbol: str) -> int:
        """The address of an exported symbol."""


def compile_object(ir: str, processor: Processor, level: int) -> bytes:
    """Optimises a module at `level`, and returns its object file."""
    machine = target_machine(processor, level)
    with toolchain.parsed(ir, machine) as (module, _):
        toolchain.optimise(module, machine, level)
        return bytes(machine.emit_object(module))


def link(image: bytes, imports: Mapping[str, int], exports: Sequence[str]) -> Library:
    """Links an object file against the addresses in `imports`, and then against this process's own symbols."""
    builder = binding.JITLibraryBuilder().add_object_img(image).add_current_process()
    for symbol, address in imports.items():
        builder.import_symbol(symbol, address)
    for symbol in exports:
        builder.export_symbol(symbol)
    number = _library_number()
    library: Library = builder.link(_linker(number // _LIBRARIES_IN_A_LINKER), f"kernel{number}")
    return library


@functools.cache
def target_machine(processor: Processor, level: int) -> Any:
    target = toolchain.target(processor.triple)
    return target.create_target_machine(cpu=processor.name, features=processor.features, opt=level, jit=True)


@functools.lru_cache(1)
def _linker(_generation: int) -> Any:
    """The current linker. One that has been replaced is freed when its last library is."""
    toolchain.target(binding.get_process_triple())  # initialises LLVM, which code from the cache has not yet needed
    return binding.create_lljit_compiler()
