"""`fmod` in line, for a scalar or a vector. The C library has no vector form, and a periodic domain wraps by it."""

from warpforth.backends.llvm.text import Code, Operand

_EXACT_INTEGERS = {"float": 2.0**24, "double": 2.0**53}


def remainder(code: Code, dividend: Operand, divisor: Operand) -> Operand:
    """Writes C's exact remainder, which has the sign of the dividend.

    While the quotient is an exact integer, its rounding can only make it one too large, and one fused multiply-add
    gives what is left with no rounding. The library takes every other case.
    """
    size, modulus = (code.intrinsic("fabs", each) for each in (dividend, divisor))
    quotient = code.intrinsic("trunc", code.binary("fdiv", size, modulus))
    left = code.intrinsic("fma", code.value(size.type, f"fneg {quotient}"), modulus, size)
    left = code.select(code.compare("olt", left, 0.0), code.binary("fadd", left, modulus), left)
    result = code.variable(size.type, code.intrinsic("copysign", left, dividend))
    is_inexact = code.binary(
        "or", code.compare("uge", quotient, _EXACT_INTEGERS[size.type.element]), code.compare("uno", left, left)
    )
    with code.when(code.any(is_inexact) if size.type.lanes else is_inexact, expected=False):
        code.set(result, code.binary("frem", dividend, divisor))
    return code.get(result)
