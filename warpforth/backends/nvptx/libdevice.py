"""Links the functions that a kernel uses from NVIDIA's maths library."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import llvmlite.binding as binding

from warpforth.backends.llvm import toolchain
from warpforth.backends.nvptx import toolkit
from warpforth.ir import opcodes

PREFIX = "__nv_"


def path_if_used(functions: Iterable[str]) -> Path | None:
    """The library's file, if any of these functions come from it."""
    return _path() if any(name.startswith(PREFIX) for name in functions) else None


def _path() -> Path:
    return toolkit.require("libdevice", "compiling a maths word such as `FEXP` for a GPU")


def link(module: Any, declared: Iterable[str], context: Any, optimised_for: Any = None) -> None:
    """Links into a module the functions of libdevice among those that it has `declared`.

    They choose their paths by the machine, which only the standard pipeline tells them. So for any other, they must
    already be `optimised_for` that machine.
    """
    names = frozenset(name for name in declared if name.startswith(PREFIX))
    if not names:
        return
    library = binding.parse_bitcode(_functions(names, optimised_for), context)
    library.triple, library.data_layout = module.triple, module.data_layout
    module.link_in(library)
    for name in names:
        module.get_function(name).linkage = "internal"


@functools.lru_cache(64)
def _functions(names: frozenset[str], optimised_for: Any) -> bytes:
    """Bitcode with only these functions, since LLVM would spend time on any others before it dropped them."""
    return _only(names, _maths(), optimised_for)


@functools.cache
def _maths() -> bytes:
    """Bitcode with all the functions that the language uses. Reading the whole library takes longer than compiling."""
    names = {PREFIX + opcode.name + suffix for opcode in opcodes.MATHS for suffix in ("", "f")}
    return _only(names, _path().read_bytes())


def _only(names: Iterable[str], bitcode: bytes, optimised_for: Any = None) -> bytes:
    """Strips bitcode down to these functions and what they need."""
    with binding.create_context() as context, binding.parse_bitcode(bitcode, context) as library:
        for function in library.functions:
            if not function.is_declaration:
                function.linkage = "internal"
        for variable in library.global_variables:
            variable.linkage = "internal"
        for name in names:
            library.get_function(name).linkage = "external"
        passes = binding.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        machine = binding.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine()
        passes.run(library, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
        if optimised_for:
            library.triple, library.data_layout = optimised_for.triple, str(optimised_for.target_data)
            toolchain.optimise(library, optimised_for, 1)
        return bytes(library.as_bitcode())
