"""A product and a sum in the back end's own code. `llvm.fmuladd` would leave their rounding to LLVM."""

from warpforth.backends.llvm.text import Code, Immediate, Operand


def multiply_add(code: Code, left: Operand, right: Immediate, addend: Immediate, *, fuses: bool) -> Operand:
    """Writes `left * right + addend`, rounded once if it `fuses` and otherwise twice."""
    if fuses:
        return code.intrinsic("fma", left, right, addend)
    return code.binary("fadd", code.binary("fmul", left, right), addend)
