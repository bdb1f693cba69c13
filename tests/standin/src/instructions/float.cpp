// Arithmetic in f32 and f64. A multiply and an add are never fused here, though ptxas may fuse them.
#include "instructions/instructions.h"

namespace standin {
namespace floating {

struct Mode {
    Rounding rounding = Rounding::Nearest;
    bool may_saturate = false;
};

// f32 has one NaN result; f64 passes payloads on, as the host does.
float canonical(float value) { return std::isnan(value) ? from_bits<float>(0x7FFFFFFF) : value; }
double canonical(double value) { return value; }

template <class T, size_t>
using Repeat = T;

template <class T, class Function, size_t... I>
void define_for(Decoder& d, Mode mode, Function function, std::index_sequence<I...>) {
    bool flush = sizeof(T) == 4 && d.take(".ftz");
    bool saturate = sizeof(T) == 4 && mode.may_saturate && d.take(".sat");
    if (!flush && !saturate && mode.rounding == Rounding::Nearest)
        return d.compute([=](Repeat<T, I>... x) { return canonical(T(function(x...))); });
    d.compute([=](Repeat<T, I>... x) {
        if (flush) ((x = flushed(x)), ...);
        T result = mode.rounding == Rounding::Nearest ? function(x...) : rounded(mode.rounding, function, x...);
        if (flush) result = flushed(result);
        return saturate ? saturated(result) : canonical(result);
    });
}

// Defines an instruction of `Arity` operands, with the modifiers that the ISA gives to all of them.
template <size_t Arity, TypeSet Allowed = Floats, class Function>
void define(Decoder& d, Mode mode, Function function) {
    d.with_type<Allowed>([&](auto zero) {
        define_for<decltype(zero)>(d, mode, function, std::make_index_sequence<Arity>());
    });
}

template <class Function>
void basic(Decoder& d, Function function) {
    define<2>(d, {d.take_rounding().value_or(Rounding::Nearest), true}, function);
}

// The hardware's approximations are not published. Computing in f64 and rounding is within their bounds.
template <class Function>
void approximate(Decoder& d, Function function) {
    d.expect(".approx");
    define<1, F32>(d, {}, function);
}

// Near 1 a card's error is absolute, so code that needs a small logarithm's digits must not pass here.
double rough_log2(double a) { return std::log2(a) + (a > 0.5 && a < 2 && a != 1 ? 0x1p-23 : 0); }

// rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64 see, and give, only the upper word.
template <class Function>
void approximate_upper_word(Decoder& d, Function function) {
    d.unary<F64>([=](double a) {
        auto upper = [](double x) { return flushed(from_bits<double>(to_bits(x) & ~low_mask(32))); };
        double result = function(upper(a));
        return upper(std::isnan(result) ? from_bits<double>(0x7FFFFFFF'00000000) : result);
    });
}

bool is_double(const Decoder& d) {
    for (const std::string& modifier : d.operation.modifiers)
        if (modifier == ".f64") return true;
    return false;
}

void fma(Decoder& d) {
    define<3>(d, {d.expect_rounding(), true}, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
}

void div(Decoder& d) {
    auto divide = [](auto a, auto b) { return a / b; };
    // The approximate form multiplies by the reciprocal, which underflows for the largest divisors.
    auto roughly = [](float a, float b) { return std::abs(b) > 0x1p126f ? a * std::copysign(0.f, b) : a / b; };
    if (d.take(".approx")) define<2, F32>(d, {}, roughly);
    else if (d.take(".full")) define<2, F32>(d, {}, divide);
    else define<2>(d, {d.expect_rounding()}, divide);
}

void rcp(Decoder& d) {
    auto reciprocal = [](auto a) { return 1 / a; };
    if (!d.take(".approx")) return define<1>(d, {d.expect_rounding()}, reciprocal);
    if (!is_double(d)) return define<1, F32>(d, {}, reciprocal);
    d.expect(".ftz");
    approximate_upper_word(d, reciprocal);
}

void sqrt(Decoder& d) {
    auto root = [](auto a) { return std::sqrt(a); };
    if (d.take(".approx")) define<1, F32>(d, {}, root);
    else define<1>(d, {d.expect_rounding()}, root);
}

void rsqrt(Decoder& d) {
    auto inverse_root = [](double a) { return 1 / std::sqrt(a); };
    d.expect(".approx");
    if (is_double(d) && d.take(".ftz")) approximate_upper_word(d, inverse_root);
    else define<1>(d, {}, inverse_root);
}

void tanh(Decoder& d) {
    d.require(75, 70);
    d.expect(".approx");
    d.unary<F32>([](double a) { return canonical(float(std::tanh(a))); });
}

template <bool Maximum>
void min_max(Decoder& d) {
    bool keep_nan = !is_double(d) && d.take(".NaN");
    if (keep_nan) d.require(80, 70);
    auto pick = [=](auto a, auto b) { return extreme(Maximum, keep_nan, a, b); };
    if (d.operation.operands.size() < 4) return define<2>(d, {}, pick);
    d.require(100, 88);
    define<3, F32>(d, {}, [=](float a, float b, float c) { return pick(pick(a, b), c); });
}

// The sign comes from the first operand: the reverse of C's order.
void copysign(Decoder& d) {
    d.binary<Floats>([](auto sign, auto magnitude) { return std::copysign(magnitude, sign); });
}

void testp(Decoder& d) {
    enum Test { Finite, Infinite, Number, NotANumber, Normal, Subnormal };
    Test test = Test(d.expect_one_of({".finite", ".infinite", ".number", ".notanumber", ".normal", ".subnormal"}));
    d.with_type<Floats>([&](auto zero) {
        d.compute([=](decltype(zero) a) -> bool {
            switch (test) {
            case Finite: return std::isfinite(a);
            case Infinite: return std::isinf(a);
            case Number: return !std::isnan(a);
            case NotANumber: return std::isnan(a);
            case Normal: return std::isnormal(a) || a == 0;  // PTX counts zero as normal
            default: return std::fpclassify(a) == FP_SUBNORMAL;
            }
        });
    });
}

}  // namespace floating

const Definitions float_instructions = {
    {"add", [](Decoder& d) { floating::basic(d, [](auto a, auto b) { return a + b; }); }},
    {"sub", [](Decoder& d) { floating::basic(d, [](auto a, auto b) { return a - b; }); }},
    {"mul", [](Decoder& d) { floating::basic(d, [](auto a, auto b) { return a * b; }); }},
    {"neg", [](Decoder& d) { floating::define<1>(d, {}, [](auto a) { return -a; }); }},
    {"abs", [](Decoder& d) { floating::define<1>(d, {}, [](auto a) { return std::abs(a); }); }},
    {"ex2", [](Decoder& d) { floating::approximate(d, [](double a) { return std::exp2(a); }); }},
    {"lg2", [](Decoder& d) { floating::approximate(d, floating::rough_log2); }},
    {"sin", [](Decoder& d) { floating::approximate(d, [](double a) { return std::sin(a); }); }},
    {"cos", [](Decoder& d) { floating::approximate(d, [](double a) { return std::cos(a); }); }},
    {"fma", floating::fma},
    {"mad", floating::fma},
    {"div", floating::div},
    {"rcp", floating::rcp},
    {"sqrt", floating::sqrt},
    {"rsqrt", floating::rsqrt},
    {"tanh", floating::tanh},
    {"min", floating::min_max<false>},
    {"max", floating::min_max<true>},
    {"copysign", floating::copysign},
    {"testp", floating::testp},
};

}  // namespace standin
