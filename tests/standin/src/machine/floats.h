// Rounding, and exact conversion between the floating-point formats.
#pragma once

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "ptx/types.h"

namespace standin {

enum class Rounding : u8 { Nearest, Zero, Down, Up };

struct FloatFormat {
    u8 exponent_bits, fraction_bits;

    constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
    constexpr u64 sign_bit() const { return u64(1) << (exponent_bits + fraction_bits); }
    constexpr u64 infinity() const { return low_mask(exponent_bits) << fraction_bits; }
    constexpr u64 canonical_nan() const { return sign_bit() - 1; }
};

// For a packed type, the format of one element.
constexpr FloatFormat format_of(Type type) {
    if (type & (F16 | F16x2)) return {5, 10};
    if (type & (BF16 | BF16x2)) return {8, 7};
    return type == F32 ? FloatFormat{8, 23} : FloatFormat{11, 52};
}

// A tf32 lies in the upper bits of an f32.
constexpr FloatFormat tf32{8, 10};
constexpr int tf32_unused_bits = 13;

// Exact, since a double holds every value of every format.
double decode_float(FloatFormat format, u64 bits);

// Both round once.
u64 encode_float(FloatFormat format, double value, Rounding rounding);
u64 encode_integer(FloatFormat format, s128 value, Rounding rounding);

// The 8-bit floats. e4m3 has no infinity, so its top exponent holds numbers, up to one NaN of each sign.
struct ByteFormat {
    FloatFormat format;
    double largest;
    bool has_infinity;

    static constexpr u8 nan = 0x7F;

    double decode(u8 bits) const {
        if (has_infinity || (bits & nan) < format.infinity()) return decode_float(format, bits);
        return (bits & nan) == nan ? NAN : 2 * decode_float(format, bits - (1 << format.fraction_bits));
    }

    u8 encode(double value) const {
        if (std::isnan(value)) return nan;
        value = std::clamp(value, -largest, largest);
        if (has_infinity || std::abs(value) < 2) return encode_float(format, value, Rounding::Nearest);
        return encode_float(format, value / 2, Rounding::Nearest) + (1 << format.fraction_bits);
    }
};

constexpr ByteFormat e4m3{{4, 3}, 448, false}, e5m2{{5, 2}, 57344, true};

double round_to_integral(double value, Rounding rounding);

// .ftz: a subnormal becomes a zero of the same sign.
constexpr u64 flush_subnormal(FloatFormat format, u64 bits) {
    return bits & format.infinity() ? bits : bits & format.sign_bit();
}

template <class T>
T flushed(T value) { return from_bits<T>(flush_subnormal(format_of(type_of<T>()), to_bits(value))); }

// .sat: clamps to [0, 1], and a NaN becomes 0.
template <class T>
T saturated(T value) { return value > 1 ? 1 : value > 0 ? value : 0; }

// min and max: -0 is below +0, and a NaN loses to a number unless `keep_nan`.
template <class T>
T extreme(bool maximum, bool keep_nan, T a, T b) {
    if (std::isnan(a)) return keep_nan ? a : b;
    if (std::isnan(b)) return keep_nan ? b : a;
    bool a_is_less = a == b ? std::signbit(a) : a < b;
    return a_is_less == maximum ? b : a;
}

// Evaluates `operation` under one of the host's rounding modes. The volatile accesses keep the compiler
// from moving the arithmetic out from between the two changes of mode.
template <class Operation, class... T>
auto rounded(Rounding rounding, Operation operation, volatile T... arguments) {
    constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fesetround(modes[int(rounding)]);
    volatile auto result = operation(arguments...);
    std::fesetround(FE_TONEAREST);
    return +result;
}

}  // namespace standin
