"""Converts floats of 8 and 16 bits with ordinary instructions, for a scalar or a vector."""

from collections.abc import Callable

from warpforth import dtypes
from warpforth.backends.llvm.text import DOUBLE, I8, I16, Code, Operand, integer
from warpforth.dtypes import FORMATS, DType, FloatFormat

_F8_SIGN = 0x80
_F8_NAN = 0x7F  # the one that a GPU's instruction gives, in both formats
_F16_NAN = 0x7FFF

DecodeHalf = Callable[[Code, Operand, DType], Operand]


def rounded_magnitude(code: Code, magnitude: Operand, format: FloatFormat) -> Operand:
    """Rounds a finite f32 or f64 that is not negative, and returns its bits in `format`, in as wide an integer.

    It adds a power of two whose last bit weighs as much as the result's, so that the adder does the rounding.
    """
    dtype = _type_of(magnitude)
    wide, bits = FORMATS[dtype], integer(dtype.size)
    least_exponent = wide.bias + 1 - format.bias
    exponent = code.binary("lshr", code.cast("bitcast", magnitude, bits), wide.fraction_bits)
    exponent = code.intrinsic("umax", exponent, least_exponent)
    lost_bits = wide.fraction_bits - format.fraction_bits
    rounder = code.binary("shl", code.binary("add", exponent, lost_bits), wide.fraction_bits)
    total = code.binary("fadd", magnitude, code.cast("bitcast", rounder, magnitude.type))
    # This includes the leading 1 of a normal number, which carries into the exponent.
    significand = code.binary("sub", code.cast("bitcast", total, bits), rounder)
    scale = code.binary("shl", code.binary("sub", exponent, least_exponent), format.fraction_bits)
    return code.binary("add", scale, significand)


def encode_f8(code: Code, number: Operand, dtype: DType) -> Operand:
    """Rounds an f32 or an f64 to an 8-bit float, saturating, and returns its bits."""
    format, size = FORMATS[dtype], _type_of(number).size
    magnitude = code.intrinsic("fabs", number)
    magnitude = code.select(code.compare("ugt", magnitude, format.largest), format.largest, magnitude)
    sign = code.binary("lshr", code.cast("bitcast", number, integer(size)), 8 * (size - 1))
    bits = code.binary("or", rounded_magnitude(code, magnitude, format), code.binary("and", sign, _F8_SIGN))
    return code.cast("trunc", code.select(code.compare("uno", number, number), _F8_NAN, bits), I8)


def decode_f8(code: Code, byte: Operand, dtype: DType, decode_half: DecodeHalf) -> Operand:
    """Turns an 8-bit float's bits into an f32, by way of the f16 that has the same fields."""
    bits = code.cast("sext", byte, I16)
    if dtype == dtypes.F8E5M2:
        return decode_half(code, code.binary("shl", bits, 8), dtypes.F16)
    # The exponent has one bit less than an f16's. The shift leaves a copy of the sign there, which the mask clears.
    half = code.binary("and", code.binary("shl", bits, 7), ~0x4000)
    half = code.select(code.compare("eq", code.binary("and", bits, _F8_NAN), _F8_NAN), _F16_NAN, half)
    scale = 2.0 ** (FORMATS[dtypes.F16].bias - FORMATS[dtype].bias)
    return code.binary("fmul", decode_half(code, half, dtypes.F16), scale)


def _type_of(number: Operand) -> DType:
    return dtypes.F64 if number.type.element == DOUBLE.element else dtypes.F32
