"""Emits PTX instructions as inline assembly, which LLVM cannot rewrite."""

import re

from warpforth.backends.llvm.text import Code, Operand, Type

_CONSTRAINTS = {"float": "f", "i32": "r", "i16": "h", "i1": "b"}  # anything else has 64 bits


def instruction(code: Code, result: Type, name: str, *args: Operand) -> Operand:
    """Emits an instruction whose only effect is its result. LLVM may still move it, share it or drop it."""
    slots = ", ".join(f"${n}" for n in range(len(args) + 1))
    constraints = ",".join([constraint(result), *(constraint(arg.type) for arg in args)])
    call = f'call {result} asm "{name} {slots};", "={constraints}"({", ".join(map(str, args))})'
    return code.value(result, f"{call} nounwind willreturn memory(none)")


def constraint(type: Type) -> str:
    """LLVM's letter for the class of register that holds this type."""
    return _CONSTRAINTS.get(type.element, "l")


def escaped(text: str) -> str:
    """Spells ASCII text so that it passes unchanged through a string of LLVM's, and through its `$` operands."""
    return re.sub(r'["\\]|[^ -~]', lambda found: f"\\{ord(found[0]):02X}", text).replace("$", "$$")
