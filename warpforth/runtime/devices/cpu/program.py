"""Links a compiled kernel into this process."""

from dataclasses import dataclass

from warpforth.backends.cpu import jit
from warpforth.backends.cpu.abi import sanitizer
from warpforth.backends.cpu.abi.kernel import ENTRY, ArgumentLayout
from warpforth.backends.cpu.code import CpuCode
from warpforth.backends.cpu.math import libmvec
from warpforth.backends.llvm.host_threads import on_compiler_thread
from warpforth.diagnostics.source import Source
from warpforth.runtime.devices.cpu import libraries


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    """A kernel that is ready to run. Its machine code is unloaded when this is freed."""

    code: CpuCode
    source: Source  # the kernel's own text, for diagnostics
    arguments: ArgumentLayout
    entry: int  # the address of its `run`
    library: jit.Library


@on_compiler_thread
def load(code: CpuCode, source: Source) -> Program:
    imports = libmvec.addresses(code.processor)
    if code.is_sanitized:
        sanitizer_library = libraries.sanitizer(code.processor)
        imports |= {entry: sanitizer_library[entry] for entry in sanitizer.ENTRIES}
    library = jit.link(code.image, imports, [ENTRY])
    layout = ArgumentLayout(code.params)
    return Program(code=code, source=source, arguments=layout, entry=library[ENTRY], library=library)
