// cvt, between any two of the integer and floating-point types.
#include <algorithm>

#include "instructions/instructions.h"

namespace standin {
namespace conversion {

constexpr TypeSet Whole = U8 | S8 | Integers;
constexpr TypeSet Real = Floats | F16 | BF16;

struct IntegerFormat {
    u8 width;
    bool is_signed;

    explicit IntegerFormat(Type type) : width(width_of(type)), is_signed(standin::is_signed(type)) {}

    s128 lowest() const { return is_signed ? -(s128(1) << (width - 1)) : 0; }
    s128 highest() const { return low_mask(width - is_signed); }
    s128 clamp(s128 value) const { return std::clamp(value, lowest(), highest()); }

    s128 value(u64 bits) const {
        u64 top = bits << (64 - width);
        return is_signed ? s128(s64(top) >> (64 - width)) : s128(top >> (64 - width));
    }
};

// Reads a floating-point source.
struct Reader {
    FloatFormat format;
    bool flush;

    double operator()(u64 bits) const { return decode_float(format, flush ? flush_subnormal(format, bits) : bits); }
};

// Rounds to a floating-point destination, under the modifiers that shape a result.
struct Writer {
    FloatFormat format;
    Rounding rounding;
    bool flush = false, saturate = false, relu = false, finite = false;

    u64 operator()(double value) const {
        if (saturate) value = saturated(value);
        if (relu && value <= 0) value = 0;
        u64 bits = encode_float(format, value, rounding);
        if (finite && (bits & ~format.sign_bit()) == format.infinity()) bits -= 1;
        return flush ? flush_subnormal(format, bits) : bits;
    }
};

std::optional<Rounding> take_integer_rounding(Decoder& d) {
    if (std::optional<int> choice = d.take_one_of({".rni", ".rzi", ".rmi", ".rpi"})) return Rounding(*choice);
    return std::nullopt;
}

// Emits `destination = convert(source)`, from bits to bits.
template <class Convert>
void emit_conversion(Decoder& d, Type to, Type from, Convert convert) {
    Fit fit = (to | from) & BF16 ? Fit::Exact : Fit::OrWider;
    Slot result = d.destination(to, fit), source = d.special_or_source(d.next_operand(), from, fit);
    d.emit([=](Thread& t) { t.write<u64>(result, convert(t.read<u64>(source))); });
}

void integer_to_integer(Decoder& d, Type to, Type from) {
    IntegerFormat out(to), in(from);
    bool can_overflow = out.lowest() > in.lowest() || out.highest() < in.highest();
    if (can_overflow && d.take(".sat"))
        emit_conversion(d, to, from, [=](u64 bits) { return out.clamp(in.value(bits)); });
    else
        emit_conversion(d, to, from, [=](u64 bits) { return out.value(in.value(bits)); });
}

void integer_to_float(Decoder& d, Type to, Type from) {
    Rounding rounding = d.expect_rounding();
    bool saturate = to != BF16 && d.take(".sat");
    if (to == F32) d.take(".ftz");  // no integer is subnormal
    emit_conversion(d, to, from, [=, in = IntegerFormat(from), format = format_of(to)](u64 bits) {
        s128 value = in.value(bits);
        return encode_integer(format, saturate ? value > 0 : value, rounding);
    });
}

void float_to_integer(Decoder& d, Type to, Type from) {
    Rounding rounding = Rounding(d.expect_one_of({".rni", ".rzi", ".rmi", ".rpi"}));
    Reader read{format_of(from), from == F32 && d.take(".ftz")};
    if (from != BF16) d.take(".sat");  // the result is clamped in any case
    IntegerFormat out(to);
    // A NaN gives zero only when neither side is 64 bits wide. Otherwise it gives the top bit alone.
    u64 for_nan = from == F64 || out.width == 64 ? out.value(u64(1) << (out.width - 1)) : 0;
    emit_conversion(d, to, from, [=](u64 bits) -> u64 {
        double value = round_to_integral(read(bits), rounding);
        return std::isnan(value) ? for_nan : out.clamp(s128(std::clamp(value, -0x1p64, 0x1p64)));
    });
}

// .relu and .satfinite belong to narrowing from f32 to a half, rounded to nearest or toward zero.
void take_half_clamps(Decoder& d, Writer& write) {
    if (write.rounding > Rounding::Zero) return;
    if ((write.relu = d.take(".relu"))) d.require(80, 70);
    if ((write.finite = d.take(".satfinite"))) d.require(0, 81);
}

void float_to_float(Decoder& d, Type to, Type from) {
    bool flush = (to | from) & F32 && d.take(".ftz");
    Reader read{format_of(from), flush && from == F32};
    Writer write{format_of(to), Rounding::Nearest, flush && to == F32};
    write.saturate = !((to | from) & BF16) && d.take(".sat");
    std::optional<Rounding> integral = to == from ? take_integer_rounding(d) : std::nullopt;
    if (width_of(to) < width_of(from)) write.rounding = d.expect_rounding();
    else if (to != from && (to | from) & BF16) write.rounding = d.take_rounding().value_or(Rounding::Nearest);
    if (from == F32 && to & Halves && !flush && !write.saturate) take_half_clamps(d, write);

    // Only sm_90 added the bf16 conversions beyond the plainest ones from and to f32.
    if ((to | from) & BF16 && (flush || write.rounding > Rounding::Zero)) d.require(90, 78);

    bool keeps_payload = to == F64 || (to == F32 && from == F64);
    emit_conversion(d, to, from, [=](u64 bits) {
        double value = integral ? round_to_integral(read(bits), *integral) : read(bits);
        if (std::isnan(value) && keeps_payload && !write.saturate)
            return to == F64 ? to_bits(value) : to_bits(float(value));
        return write(value);
    });
}

void floats_to_pair(Decoder& d, Type to) {
    d.require(80, 70);
    Writer write{format_of(to), Rounding(d.expect_one_of({".rn", ".rz"}))};
    take_half_clamps(d, write);
    d.compute([=](float high, float low) -> u32 { return write(high) << 16 | write(low); });
}

void byte_pair(Decoder& d, ByteFormat bytes) {
    d.require(89, 78);
    d.expect(".rn");
    if (d.take(".satfinite")) {
        d.expect(".f32");
        d.compute([=](float high, float low) -> u16 { return bytes.encode(high) << 8 | bytes.encode(low); });
    } else {
        d.take_type(F16x2);
        Writer write{format_of(F16), Rounding::Nearest};
        Slot result = d.destination(F16x2), source = d.source(B16);
        d.emit([=](Thread& t) {
            u16 pair = t.read<u16>(source);
            t.write<u32>(result, write(bytes.decode(pair >> 8)) << 16 | write(bytes.decode(pair)));
        });
    }
}

void float_to_tf32(Decoder& d) {
    int mode = d.expect_one_of({".rn", ".rz", ".rna"});
    bool ties_away = mode == 2;
    ties_away ? d.require(80, 70) : d.require(90, 78);
    Writer write{tf32, ties_away ? Rounding::Nearest : Rounding(mode)};
    if ((write.finite = d.take(".satfinite"))) ties_away ? d.require(80, 81) : d.require(100, 86);
    write.relu = !ties_away && d.take(".relu");
    d.expect(".f32");
    Slot result = d.destination(B32), source = d.source(F32);
    d.emit([=](Thread& t) {
        double value = t.read<float>(source);
        if (ties_away) value *= 1 + 0x1p-30;  // too little to change any rounding but a tie's
        t.write<u32>(result, write(value) << tf32_unused_bits);
    });
}

void cvt(Decoder& d) {
    if (d.take(".tf32")) return float_to_tf32(d);
    if (d.take(".e4m3x2")) return byte_pair(d, e4m3);
    if (d.take(".e5m2x2")) return byte_pair(d, e5m2);
    Type to = d.take_type(Whole | Real | Halves);
    Type from = d.take_type(to & (F16x2 | BF16x2) ? F32 : Whole | Real);
    if ((to | from) & BF16) {
        if ((to | from) & Bytes) d.fail("There is no conversion between bf16 and bytes");
        if ((to | from) & F32) d.require(80, to == F32 ? 71 : 70);
        else d.require(90, 78);
    }
    if (to & (F16x2 | BF16x2)) floats_to_pair(d, to);
    else if (from & Whole) (to & Whole ? integer_to_integer : integer_to_float)(d, to, from);
    else (to & Whole ? float_to_integer : float_to_float)(d, to, from);
}

}  // namespace conversion

const Definitions conversion_instructions = {
    {"cvt", conversion::cvt},
};

}  // namespace standin
