"""f16 and bf16 in integer and f64 arithmetic.

Few processors convert between these and f64. LLVM would round twice, or call a library that may be absent.
"""

from typing import NamedTuple

from warpforth import dtypes
from warpforth.backends.llvm.text import DOUBLE, I16, I32, I64, Code, Operand, constant

_SIGN = 0x8000
_DOUBLE_FRACTION_BITS = 52
_DOUBLE_BIAS = 1023


class Format(NamedTuple):
    fraction_bits: int
    bias: int

    @property
    def infinity(self) -> int:
        return (2 * self.bias + 1) << self.fraction_bits

    @property
    def shift(self) -> int:
        return _DOUBLE_FRACTION_BITS - self.fraction_bits


FORMATS = {dtypes.F16: Format(10, 15), dtypes.BF16: Format(7, 127)}


def widen(code: Code, half: Operand, format: Format) -> Operand:
    """Converts the bits of a 16-bit float to an f64."""
    bits = code.cast("zext", half, I64)
    magnitude = code.binary("and", bits, _SIGN - 1)
    moved = code.binary("shl", magnitude, format.shift)
    normal = code.binary("add", moved, (_DOUBLE_BIAS - format.bias) << _DOUBLE_FRACTION_BITS)
    least = 2.0 ** (1 - format.bias - format.fraction_bits)
    subnormal = code.cast("bitcast", code.binary("fmul", code.cast("sitofp", magnitude, DOUBLE), least), I64)
    special = code.binary("or", moved, 0x7FF << _DOUBLE_FRACTION_BITS)
    wide = code.select(code.compare("ult", magnitude, 1 << format.fraction_bits), subnormal, normal)
    wide = code.select(code.compare("uge", magnitude, format.infinity), special, wide)
    sign = code.binary("shl", code.binary("and", bits, _SIGN), 48)
    return code.cast("bitcast", code.binary("or", wide, sign), DOUBLE)


def narrow(code: Code, number: Operand, format: Format) -> Operand:
    """Rounds an f64 to a 16-bit float, and returns its bits.

    It adds a power of two whose last bit weighs as much as the result's, so that the adder does the rounding.
    """
    magnitude = code.intrinsic("fabs", number)
    overflow = 2.0 ** (format.bias + 1)
    magnitude = code.select(code.compare("oge", magnitude, overflow), overflow, magnitude)
    least_exponent = _DOUBLE_BIAS + 1 - format.bias
    exponent = code.binary("lshr", code.cast("bitcast", magnitude, I64), _DOUBLE_FRACTION_BITS)
    exponent = code.intrinsic("umax", exponent, least_exponent)
    rounder = code.binary("shl", code.binary("add", exponent, format.shift), _DOUBLE_FRACTION_BITS)
    total = code.binary("fadd", magnitude, code.cast("bitcast", rounder, DOUBLE))
    # This includes the leading 1 of a normal number, which carries into the exponent.
    significand = code.binary("sub", code.cast("bitcast", total, I64), rounder)
    scale = code.binary("shl", code.binary("sub", exponent, least_exponent), format.fraction_bits)
    quiet_nan = constant(scale.type, format.infinity | 1 << format.fraction_bits - 1)
    bits = code.select(code.compare("uno", number, number), quiet_nan, code.binary("add", scale, significand))
    sign = code.binary("and", code.binary("lshr", code.cast("bitcast", number, I64), 48), _SIGN)
    return code.cast("trunc", code.binary("or", bits, sign), I16)


def bf16_of_f32(code: Code, number: Operand) -> Operand:
    """Rounds an f32 to bf16: the top half of its bits, after adding what carries into them when they round up."""
    bits = code.cast("bitcast", number, I32)
    is_odd = code.binary("and", code.binary("lshr", bits, 16), 1)
    rounded = code.binary("add", code.binary("add", bits, 0x7FFF), is_odd)
    rounded = code.select(code.compare("uno", number, number), code.binary("or", bits, 0x40_0000), rounded)
    return code.cast("trunc", code.binary("lshr", rounded, 16), I16)
