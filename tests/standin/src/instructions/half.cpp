// Arithmetic in f16 and bf16, single and paired. LLVM narrows "widen, operate, narrow" to these.
#include <algorithm>

#include "instructions/instructions.h"

namespace standin {
namespace half {

using Function = double (*)(double, double, double);

struct Requirement {
    int target, version;
};

// Rounding to odd in f64 keeps enough of what was lost for the later rounding to be correct.
double rounded_to_odd(Function function, double a, double b, double c) {
    double below = rounded(Rounding::Down, function, a, b, c), above = rounded(Rounding::Up, function, a, b, c);
    return below != above && to_bits(below) & 1 ? below : above;
}

// The modifiers that shape operands and results.
struct Shaping {
    bool flush = false, saturate = false, relu = false;
};

bool is_f16(const Decoder& d) {
    const auto& spelling = d.operation.modifiers;
    return std::any_of(spelling.begin(), spelling.end(), [](auto& word) { return word.find(".f16") == 0; });
}

Shaping take_flush(Decoder& d) { return {is_f16(d) && d.take(".ftz")}; }
Shaping take_flush_and_saturation(Decoder& d) { return {take_flush(d).flush, is_f16(d) && d.take(".sat")}; }

void define(Decoder& d, int arity, Requirement for_f16, Requirement for_bf16, Shaping shaping, Function function) {
    Type type = d.take_type(Halves);
    Requirement needed = type & (F16 | F16x2) ? for_f16 : for_bf16;
    d.require(needed.target, needed.version);
    Slot to = d.destination(type);
    std::array<Slot, 3> from{};
    for (int i = 0; i < arity; i++) from[i] = d.source(type);
    d.emit([=, format = format_of(type)](Thread& t) {
        auto flush = [&](u64 bits) { return shaping.flush ? flush_subnormal(format, bits) : bits; };
        u64 result = 0;
        for (unsigned shift = 0; shift < width_of(type); shift += 16) {
            auto operand = [&](int i) { return decode_float(format, flush(t.read<u32>(from[i]) >> shift)); };
            double exact = rounded_to_odd(function, operand(0), operand(1), operand(2));
            if (shaping.saturate) exact = saturated(exact);
            if (shaping.relu && exact <= 0) exact = 0;
            result |= flush(encode_float(format, exact, Rounding::Nearest)) << shift;
        }
        t.write(to, result);
    });
}

void basic(Decoder& d, Function function) {
    d.take(".rn");
    define(d, 2, {53, 42}, {90, 78}, take_flush_and_saturation(d), function);
}

void fma(Decoder& d) {
    d.expect(".rn");
    Shaping shaping = take_flush_and_saturation(d);
    if ((shaping.relu = !shaping.saturate && d.take(".relu"))) d.require(80, 70);
    define(d, 3, {53, 42}, {80, 70}, shaping, [](double a, double b, double c) { return std::fma(a, b, c); });
}

void ex2(Decoder& d) {
    d.expect(".approx");
    if (!is_f16(d)) d.expect(".ftz");
    define(d, 1, {75, 70}, {90, 78}, {!is_f16(d)}, [](double a, double, double) { return std::exp2(a); });
}

void tanh(Decoder& d) {
    d.expect(".approx");
    define(d, 1, {75, 70}, {90, 78}, {}, [](double a, double, double) { return std::tanh(a); });
}

void neg(Decoder& d) {
    define(d, 1, {53, 60}, {80, 70}, take_flush(d), [](double a, double, double) { return -a; });
}

void abs(Decoder& d) {
    define(d, 1, {53, 65}, {80, 70}, take_flush(d), [](double a, double, double) { return std::abs(a); });
}

template <bool Maximum, bool KeepNan>
double pick(double a, double b, double) { return extreme(Maximum, KeepNan, a, b); }

template <bool Maximum>
void min_max(Decoder& d) {
    define(d, 2, {80, 70}, {80, 70}, take_flush(d), d.take(".NaN") ? pick<Maximum, true> : pick<Maximum, false>);
}

}  // namespace half

const Definitions half_instructions = {
    {"add", [](Decoder& d) { half::basic(d, [](double a, double b, double) { return a + b; }); }},
    {"sub", [](Decoder& d) { half::basic(d, [](double a, double b, double) { return a - b; }); }},
    {"mul", [](Decoder& d) { half::basic(d, [](double a, double b, double) { return a * b; }); }},
    {"fma", half::fma},
    {"ex2", half::ex2},
    {"tanh", half::tanh},
    {"neg", half::neg},
    {"abs", half::abs},
    {"min", half::min_max<false>},
    {"max", half::min_max<true>},
};

}  // namespace standin
