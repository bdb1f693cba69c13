// Integer arithmetic. The build makes signed overflow wrap, as it does in PTX.
#include <algorithm>

#include "instructions/instructions.h"

namespace standin {
namespace integer {

template <class T>
using Wide = std::conditional_t<std::is_signed_v<T>,
                                std::conditional_t<sizeof(T) == 2, s32, std::conditional_t<sizeof(T) == 4, s64, s128>>,
                                std::conditional_t<sizeof(T) == 2, u32, std::conditional_t<sizeof(T) == 4, u64, u128>>>;

enum Part { Low, High, Whole };

template <class T>
T product(Part part, T a, T b) { return part == High ? Wide<T>(a) * b >> width<T> : a * b; }

s32 saturate(s64 value) { return std::clamp<s64>(value, INT32_MIN, INT32_MAX); }

// Multi-word arithmetic: `addc`, `subc` and `madc` read the carry, and `.cc` sets it.
enum Chain { Add, Subtract, MultiplyAdd };

void chained(Decoder& d, Chain chain, bool reads_carry, bool sets_carry) {
    Part part = chain == MultiplyAdd ? Part(d.expect_one_of({".lo", ".hi"})) : Low;
    Slot carry_in = reads_carry ? slot::carry : d.builder.constant(0);
    Slot carry_out = sets_carry ? slot::carry : slot::sink;
    d.with_type<U32 | S32 | U64 | S64>([&](auto zero) {
        using T = decltype(zero);
        using U = std::make_unsigned_t<T>;
        constexpr Type type = type_of<T>();
        Slot to = d.destination(type), a = d.source(type);
        Slot factor = chain == MultiplyAdd ? d.source(type) : d.builder.constant(1), b = d.source(type);
        d.emit([=](Thread& t) {
            Wide<U> left = U(product(part, t.read<T>(a), t.read<T>(factor)));
            Wide<U> right = Wide<U>(t.read<U>(b)) + t.read<bool>(carry_in);
            Wide<U> result = chain == Subtract ? left - right : left + right;
            t.write(to, U(result));
            t.write(carry_out, result >> width<U> != 0);
        });
    });
}

void add(Decoder& d) {
    if (d.take(".cc")) chained(d, Add, false, true);
    else if (d.take(".sat")) d.binary<S32>([](s64 a, s64 b) { return saturate(a + b); });
    else d.binary<Integers>([](auto a, auto b) { return a + b; });
}

void sub(Decoder& d) {
    if (d.take(".cc")) chained(d, Subtract, false, true);
    else if (d.take(".sat")) d.binary<S32>([](s64 a, s64 b) { return saturate(a - b); });
    else d.binary<Integers>([](auto a, auto b) { return a - b; });
}

void mul(Decoder& d) {
    Part part = Part(d.expect_one_of({".lo", ".hi", ".wide"}));
    if (part != Whole) return d.binary<Integers>([=](auto a, auto b) { return product(part, a, b); });
    d.with_type<U16 | S16 | U32 | S32>([&](auto zero) {
        using T = decltype(zero);
        d.compute([](T a, T b) -> Wide<T> { return Wide<T>(a) * b; });
    });
}

void mad(Decoder& d) {
    if (d.take(".cc")) return chained(d, MultiplyAdd, false, true);
    Part part = Part(d.expect_one_of({".lo", ".hi", ".wide"}));
    if (part == Whole) {
        d.with_type<U16 | S16 | U32 | S32>([&](auto zero) {
            using T = decltype(zero);
            d.compute([](T a, T b, Wide<T> c) -> Wide<T> { return Wide<T>(a) * b + c; });
        });
    } else {
        d.with_type<Integers>([&](auto zero) {
            using T = decltype(zero);
            d.compute([=](T a, T b, T c) -> T { return product(part, a, b) + c; });
        });
    }
}

// The two cases that would stop the host are set apart. The ISA leaves a zero divisor's result open.
template <class T>
T quotient(T a, T b) { return b == 0 ? T(garbage_word) : std::is_signed_v<T> && b == T(-1) ? -a : a / b; }

template <class T>
T remainder(T a, T b) { return b == 0 ? T(garbage_word) : std::is_signed_v<T> && b == T(-1) ? 0 : a % b; }

template <bool Maximum>
void min_max(Decoder& d) {
    auto pick = [](auto a, auto b) { return Maximum ? std::max(a, b) : std::min(a, b); };
    if (!d.take(".relu")) return d.binary<Integers>(pick);
    d.require(90, 80);
    d.binary<S32>([=](s32 a, s32 b) { return std::max(pick(a, b), 0); });
}

void dp4a(Decoder& d) {
    bool a_signed = d.take_type(U32 | S32) == S32, b_signed = d.take_type(U32 | S32) == S32;
    d.compute([=](u32 a, u32 b, u32 sum) {
        auto byte = [](u32 word, bool is_signed) { return is_signed ? int(s8(word)) : int(u8(word)); };
        for (int shift = 0; shift < 32; shift += 8) sum += byte(a >> shift, a_signed) * byte(b >> shift, b_signed);
        return sum;
    });
}

}  // namespace integer

const Definitions integer_instructions = {
    {"add", integer::add},
    {"sub", integer::sub},
    {"mul", integer::mul},
    {"mad", integer::mad},
    {"addc", [](Decoder& d) { integer::chained(d, integer::Add, true, d.take(".cc")); }},
    {"subc", [](Decoder& d) { integer::chained(d, integer::Subtract, true, d.take(".cc")); }},
    {"madc", [](Decoder& d) { integer::chained(d, integer::MultiplyAdd, true, d.take(".cc")); }},
    {"div", [](Decoder& d) { d.binary<Integers>([](auto a, auto b) { return integer::quotient(a, b); }); }},
    {"rem", [](Decoder& d) { d.binary<Integers>([](auto a, auto b) { return integer::remainder(a, b); }); }},
    {"neg", [](Decoder& d) { d.unary<Signed>([](auto a) { return -a; }); }},
    {"abs", [](Decoder& d) { d.unary<Signed>([](auto a) { return a < 0 ? -a : a; }); }},
    {"min", integer::min_max<false>},
    {"max", integer::min_max<true>},
    {"dp4a", integer::dp4a},
};

}  // namespace standin
