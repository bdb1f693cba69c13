// Arithmetic on two integers or two f32s in one register, which LLVM's vectoriser emits from sm_90 on.
#include <algorithm>

#include "instructions/instructions.h"

namespace standin {
namespace packed {

template <class Function>
void integers(Decoder& d, Function function) {
    bool is_signed = d.expect_one_of({".u16x2", ".s16x2"});
    d.require(90, 80);
    d.compute([=](u32 a, u32 b) -> u32 {
        auto lane = [=](u32 bits) { return is_signed ? int(s16(bits)) : int(u16(bits)); };
        return u32(function(lane(a >> 16), lane(b >> 16))) << 16 | u16(function(lane(a), lane(b)));
    });
}

using FloatFunction = float (*)(float, float, float);

void floats(Decoder& d, int arity, FloatFunction function) {
    Rounding rounding = arity == 3 ? d.expect_rounding() : d.take_rounding().value_or(Rounding::Nearest);
    d.expect(".f32x2");
    d.require(100, 86);
    Slot to = d.destination(B64);
    std::array<Slot, 3> from{};
    for (int i = 0; i < arity; i++) from[i] = d.source(B64);
    d.emit([=](Thread& t) {
        u64 result = 0;
        for (int shift : {0, 32}) {
            auto operand = [&](int i) { return from_bits<float>(t.read<u64>(from[i]) >> shift); };
            float value = rounded(rounding, function, operand(0), operand(1), operand(2));
            result |= encode_float(format_of(F32), value, rounding) << shift;
        }
        t.write(to, result);
    });
}

}  // namespace packed

const Definitions integer_pair_instructions = {
    {"add", [](Decoder& d) { packed::integers(d, [](int a, int b) { return a + b; }); }},
    {"min", [](Decoder& d) { packed::integers(d, [](int a, int b) { return std::min(a, b); }); }},
    {"max", [](Decoder& d) { packed::integers(d, [](int a, int b) { return std::max(a, b); }); }},
};

const Definitions float_pair_instructions = {
    {"add", [](Decoder& d) { packed::floats(d, 2, [](float a, float b, float) { return a + b; }); }},
    {"sub", [](Decoder& d) { packed::floats(d, 2, [](float a, float b, float) { return a - b; }); }},
    {"mul", [](Decoder& d) { packed::floats(d, 2, [](float a, float b, float) { return a * b; }); }},
    {"fma", [](Decoder& d) { packed::floats(d, 3, [](float a, float b, float c) { return std::fma(a, b, c); }); }},
};

}  // namespace standin
