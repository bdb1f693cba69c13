"""Emits PTX instructions as inline assembly, which LLVM cannot rewrite."""

from warpforth.backends.llvm.text import Code, Operand, Type

_CONSTRAINTS = {"float": "f", "i32": "r"}  # anything else has 64 bits


def instruction(code: Code, result: Type, name: str, *args: Operand) -> Operand:
    """Emits an instruction whose only effect is its result. LLVM may still move it, share it or drop it."""
    slots = ", ".join(f"${n}" for n in range(len(args) + 1))
    constraints = ",".join([_register(result), *(_register(arg.type) for arg in args)])
    call = f'call {result} asm "{name} {slots};", "={constraints}"({", ".join(map(str, args))})'
    return code.value(result, f"{call} nounwind willreturn memory(none)")


def _register(type: Type) -> str:
    return _CONSTRAINTS.get(type.element, "l")
