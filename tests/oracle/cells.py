"""The 64-bit cell, held as a signed Python integer, and the floats that its bits can stand for."""

import math
import struct
from dataclasses import dataclass
from fractions import Fraction

MIN = -(2**63)
MAX = 2**63 - 1


def unsigned(cell: int) -> int:
    return cell & (2**64 - 1)


def wrap(number: int) -> int:
    return unsigned(number - MIN) + MIN


def to_float(cell: int) -> float:
    return struct.unpack("<d", struct.pack("<q", cell))[0]


def from_float(number: float) -> int:
    return struct.unpack("<q", struct.pack("<d", number))[0]


def nearest(exact: Fraction, *, to_odd: bool) -> float:
    """The nearest f64; or with `to_odd` a neighbour from which a second rounding, to f32, is still right."""
    try:
        number = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if to_odd and number != exact and from_float(number) % 2 == 0:
        return math.nextafter(number, math.inf if exact > number else -math.inf)
    return number


@dataclass(frozen=True)
class NarrowFloat:
    """An IEEE 754 format narrower than a cell. Libraries often reach these through f32, rounding twice."""

    exponent_bits: int
    fraction_bits: int

    @property
    def least_exponent(self) -> int:
        return 2 - 2 ** (self.exponent_bits - 1)

    @property
    def infinity(self) -> int:
        return (2**self.exponent_bits - 1) << self.fraction_bits

    @property
    def sign_bit(self) -> int:
        return 1 << (self.exponent_bits + self.fraction_bits)

    def narrow(self, cell: int) -> int:
        size = abs(to_float(cell))
        sign = self.sign_bit if cell < 0 else 0
        if math.isnan(size):
            return sign | self.infinity | 1 << (self.fraction_bits - 1)
        if math.isinf(size):
            return sign | self.infinity
        if size == 0:
            return sign
        exponent = max(math.frexp(size)[1] - 1, self.least_exponent)
        # Scaling by a power of two is exact, so `round` (ties to even) is the only rounding.
        significand = round(math.ldexp(size, self.fraction_bits - exponent))
        bits = ((exponent - self.least_exponent) << self.fraction_bits) + significand
        return sign | min(bits, self.infinity)

    def round(self, cell: int) -> int:
        return self.widen(self.narrow(cell))

    def widen(self, bits: int) -> int:
        magnitude = bits & (self.sign_bit - 1)
        if magnitude >= self.infinity:
            size = math.inf if magnitude == self.infinity else math.nan
        else:
            scale = max((magnitude >> self.fraction_bits) - 1, 0)
            significand = magnitude - (scale << self.fraction_bits)
            size = math.ldexp(significand, scale + self.least_exponent - self.fraction_bits)
        return from_float(-size if bits & self.sign_bit else size)


F16 = NarrowFloat(5, 10)
BF16 = NarrowFloat(8, 7)
F32 = NarrowFloat(8, 23)
