"""`hypot` in line, for a scalar or a vector, since a call costs a loop its registers."""

from warpforth.backends.cpu.math import library_calls
from warpforth.backends.cpu.math.libmvec import Library
from warpforth.backends.llvm.text import Code, Operand

# The C function, and a bound such that a sum of squares between its reciprocal and itself has all of its digits.
_FORMATS = {"float": ("hypotf", 2.0**100), "double": ("hypot", 2.0**960)}


def hypotenuse(code: Code, library: Library, a: Operand, b: Operand) -> Operand:
    """Writes the root of the sum of the squares. The library takes the lanes in which a square may be out of range."""
    name, bound = _FORMATS[a.type.element]
    squares = code.binary("fadd", code.binary("fmul", a, a), code.binary("fmul", b, b))
    root = code.intrinsic("sqrt", squares)
    result = code.variable(a.type, root)
    is_zero = code.binary("and", code.compare("oeq", a, 0.0), code.compare("oeq", b, 0.0))
    is_tiny = code.binary("xor", code.compare("olt", squares, 1 / bound), is_zero)
    is_rare = code.binary("or", is_tiny, code.compare("ugt", squares, bound))
    with code.when(code.any(is_rare) if a.type.lanes else is_rare, expected=False):
        code.set(result, code.select(is_rare, library_calls.apply(code, library, name, a, b), root))
    return code.get(result)
