"""Divides 128 bits by 64. LLVM would call a runtime library for that on a CPU, and take one bit at a time on a GPU."""

from warpforth.backends.llvm.text import I1, I64, Code, Module, Operand, constant

_NAME = "warpforth_divide_wide"
_DIGIT_BITS = 32
_DIGIT_MASK = 2**_DIGIT_BITS - 1


def divide_wide(code: Code, low: Operand, high: Operand, divisor: Operand) -> Operand:
    """The unsigned quotient of scalars. `high` must be below `divisor`."""
    if _NAME not in code.module.functions:
        _define(code.module)
    return code.call(I64, _NAME, low, high, divisor)


def _define(module: Module) -> None:
    """Defines Knuth's long division (algorithm D) for a divisor of two 32-bit digits."""
    low, high, divisor = (Operand(I64, f"%{name}") for name in ("low", "high", "divisor"))
    code = Code(module, _NAME, f"internal i64 @{_NAME}({low}, {high}, {divisor}) nounwind")
    with code.leaving_if(code.compare("eq", high, 0)):
        code.do(f"ret {code.binary('udiv', low, divisor)}")
    shift = code.intrinsic("ctlz", divisor, constant(I1, True))
    high = code.intrinsic("fshl", high, low, shift)
    low, divisor = (code.binary("shl", each, shift) for each in (low, divisor))
    following = code.binary("lshr", low, _DIGIT_BITS)
    first = _digit(code, high, following, divisor)
    rest = code.binary("sub", _appended(code, high, following), code.binary("mul", first, divisor))
    second = _digit(code, rest, code.binary("and", low, _DIGIT_MASK), divisor)
    code.do(f"ret {_appended(code, first, second)}")


def _appended(code: Code, digits: Operand, digit: Operand) -> Operand:
    return code.binary("or", code.binary("shl", digits, _DIGIT_BITS), digit)


def _digit(code: Code, leading: Operand, following: Operand, divisor: Operand) -> Operand:
    """Divides two leading digits and one more by a divisor whose top bit is set.

    An estimate from the divisor's first digit is at most 2 too large. Its second digit shows by how much.
    """
    upper, lower = code.binary("lshr", divisor, _DIGIT_BITS), code.binary("and", divisor, _DIGIT_MASK)
    estimate = code.binary("udiv", leading, upper)
    left = _appended(code, code.binary("sub", leading, code.binary("mul", estimate, upper)), following)
    shortfall = code.intrinsic("usub.sat", code.binary("mul", estimate, lower), left)
    for bound in (0, divisor):
        estimate = code.binary("sub", estimate, code.cast("zext", code.compare("ugt", shortfall, bound), I64))
    return estimate
