#include "machine/floats.h"

#include <algorithm>

namespace standin {
namespace {

// The magnitude is significand * 2^exponent.
struct Finite {
    bool negative;
    u64 significand;
    int exponent;
};

Finite unpack(FloatFormat format, u64 bits) {
    int biased = (bits & format.infinity()) >> format.fraction_bits;
    u64 hidden_bit = u64(biased != 0) << format.fraction_bits;
    return {bool(bits & format.sign_bit()), hidden_bit | (bits & low_mask(format.fraction_bits)),
            std::max(biased, 1) - format.bias() - format.fraction_bits};
}

u64 pack(FloatFormat format, Finite value, Rounding rounding) {
    u64 sign = value.negative ? format.sign_bit() : 0;
    if (value.significand == 0) return sign;
    bool nearest = rounding == Rounding::Nearest;
    bool outward = rounding == (value.negative ? Rounding::Down : Rounding::Up);

    int leading = 63 - __builtin_clzll(value.significand) + value.exponent;
    int exponent = std::max(leading, 1 - format.bias());
    // Past 65 the outcome is the same: nothing is kept, and less than a half is lost.
    int excess = std::min(exponent - format.fraction_bits - value.exponent, 65);
    u64 kept = excess <= 0 ? value.significand << -excess : u64(u128(value.significand) >> excess);
    if (excess > 0) {
        u128 lost = value.significand & low_mask(excess), half = u128(1) << (excess - 1);
        kept += nearest ? lost > half || (lost == half && kept & 1) : outward && lost;
    }

    // Adding lets the hidden bit, and any carry from rounding, run into the exponent.
    u64 magnitude = (u64(exponent + format.bias() - 1) << format.fraction_bits) + kept;
    return sign | std::min(magnitude, nearest || outward ? format.infinity() : format.infinity() - 1);
}

}  // namespace

double decode_float(FloatFormat format, u64 bits) {
    if (format.fraction_bits == 52) return from_bits<double>(bits);
    if (format.fraction_bits == 23) return from_bits<float>(bits);
    u64 magnitude = bits & ~format.sign_bit() & low_mask(16);
    if (magnitude > format.infinity()) return NAN;
    Finite value = unpack(format, bits);
    double absolute = magnitude == format.infinity() ? INFINITY : std::ldexp(value.significand, value.exponent);
    return value.negative ? -absolute : absolute;
}

u64 encode_float(FloatFormat format, double value, Rounding rounding) {
    if (std::isnan(value)) return format.canonical_nan();
    if (std::isinf(value)) return format.infinity() | (value < 0 ? format.sign_bit() : 0);
    return pack(format, unpack(format_of(F64), to_bits(value)), rounding);
}

u64 encode_integer(FloatFormat format, s128 value, Rounding rounding) {
    return pack(format, {value < 0, u64(value < 0 ? -value : value), 0}, rounding);
}

double round_to_integral(double value, Rounding rounding) {
    switch (rounding) {
    case Rounding::Zero: return std::trunc(value);
    case Rounding::Down: return std::floor(value);
    case Rounding::Up: return std::ceil(value);
    default: return std::nearbyint(value);
    }
}

}  // namespace standin
