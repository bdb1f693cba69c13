"""f16 and bf16 in integer and f64 arithmetic.

Few processors convert between these and f64. LLVM would round twice, or call a library that may be absent.
"""

from warpforth.backends.llvm.narrow_floats import rounded_magnitude
from warpforth.backends.llvm.text import DOUBLE, I16, I32, I64, Code, Operand
from warpforth.dtypes import F64, FORMATS, FloatFormat

_SIGN = 0x8000
_DOUBLE_FRACTION_BITS, _DOUBLE_BIAS = FORMATS[F64].fraction_bits, FORMATS[F64].bias


def _infinity(format: FloatFormat) -> int:
    return (2 * format.bias + 1) << format.fraction_bits


def widen(code: Code, half: Operand, format: FloatFormat) -> Operand:
    """Converts the bits of a 16-bit float to an f64."""
    bits = code.cast("zext", half, I64)
    magnitude = code.binary("and", bits, _SIGN - 1)
    moved = code.binary("shl", magnitude, _DOUBLE_FRACTION_BITS - format.fraction_bits)
    normal = code.binary("add", moved, (_DOUBLE_BIAS - format.bias) << _DOUBLE_FRACTION_BITS)
    least = 2.0 ** (1 - format.bias - format.fraction_bits)
    subnormal = code.cast("bitcast", code.binary("fmul", code.cast("sitofp", magnitude, DOUBLE), least), I64)
    special = code.binary("or", moved, 0x7FF << _DOUBLE_FRACTION_BITS)
    wide = code.select(code.compare("ult", magnitude, 1 << format.fraction_bits), subnormal, normal)
    wide = code.select(code.compare("uge", magnitude, _infinity(format)), special, wide)
    sign = code.binary("shl", code.binary("and", bits, _SIGN), 48)
    return code.cast("bitcast", code.binary("or", wide, sign), DOUBLE)


def narrow(code: Code, number: Operand, format: FloatFormat) -> Operand:
    """Rounds an f64 to a 16-bit float, and returns its bits."""
    magnitude = code.intrinsic("fabs", number)
    overflow = 2.0 ** (format.bias + 1)
    magnitude = code.select(code.compare("oge", magnitude, overflow), overflow, magnitude)
    rounded = rounded_magnitude(code, magnitude, format)
    bits = code.select(code.compare("uno", number, number), _infinity(format) | 1 << format.fraction_bits - 1, rounded)
    sign = code.binary("and", code.binary("lshr", code.cast("bitcast", number, I64), 48), _SIGN)
    return code.cast("trunc", code.binary("or", bits, sign), I16)


def bf16_of_f32(code: Code, number: Operand) -> Operand:
    """Rounds an f32 to bf16: the top half of its bits, after adding what carries into them when they round up."""
    bits = code.cast("bitcast", number, I32)
    is_odd = code.binary("and", code.binary("lshr", bits, 16), 1)
    rounded = code.binary("add", code.binary("add", bits, 0x7FFF), is_odd)
    rounded = code.select(code.compare("uno", number, number), code.binary("or", bits, 0x40_0000), rounded)
    return code.cast("trunc", code.binary("lshr", rounded, 16), I16)
