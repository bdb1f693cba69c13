"""Defines the data that nothing writes as constants of the module."""

from warpforth.backends.llvm.shared_memory import ALIGNMENT, round_up
from warpforth.backends.llvm.text import Module
from warpforth.ir.types import Array
from warpforth.ptx_names import identifier


def define(module: Module, table: Array, number: int, address_space: int = 0) -> str:
    """Adds a table to a module, and returns its name. `number` is its position among the kernel's tables."""
    name = f"@__table{number}_{identifier(table.name)[:64]}"
    contents = (table.contents or b"").ljust(round_up(max(table.size, 1), ALIGNMENT), b"\0")
    escaped = "\\" + contents.hex("\\")
    constant = f'constant [{len(contents)} x i8] c"{escaped}"'
    definition = f"{name} = internal addrspace({address_space}) {constant}, align {ALIGNMENT}"
    if definition not in module.globals:  # a traced kernel has two functions that need it
        module.globals.append(definition)
    return name
