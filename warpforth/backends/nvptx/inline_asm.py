"""Emits PTX instructions as inline assembly, which LLVM cannot rewrite."""

import re
from collections.abc import Sequence

from warpforth.backends.llvm.text import VOID, Code, Operand, Type

_CONSTRAINTS = {"float": "f", "i32": "r", "i16": "h", "i1": "b"}  # anything else has 64 bits


def instruction(code: Code, result: Type, name: str, *args: Operand) -> Operand:
    """Emits an instruction whose only effect is its result. LLVM may still move it, share it or drop it."""
    slots = ", ".join(f"${n}" for n in range(len(args) + 1))
    constraints = ",".join([constraint(result), *(constraint(arg.type) for arg in args)])
    call = f'call {result} asm "{name} {slots};", "={constraints}"({", ".join(map(str, args))})'
    return code.value(result, f"{call} nounwind willreturn memory(none)")


def call_with_outputs(code: Code, types: Sequence[Type], callee: str) -> list[Operand]:
    """Emits a call of assembly that has outputs of these types. `callee` is all that follows the call's type."""
    result = Type(f"{{{', '.join(map(str, types))}}}") if len(types) > 1 else next(iter(types), VOID)
    if not types:
        code.do(f"call {result} {callee}")
        return []
    whole = code.value(result, f"call {result} {callee}")
    if len(types) == 1:
        return [whole]
    return [code.value(type, f"extractvalue {whole}, {n}") for n, type in enumerate(types)]


def constraint(type: Type) -> str:
    """LLVM's letter for the class of register that holds this type."""
    return _CONSTRAINTS.get(type.element, "l")


def escaped(text: str) -> str:
    """Spells ASCII text so that it passes unchanged through a string of LLVM's, and through its `$` operands."""
    return re.sub(r'["\\]|[^ -~]', lambda found: f"\\{ord(found[0]):02X}", text).replace("$", "$$")
