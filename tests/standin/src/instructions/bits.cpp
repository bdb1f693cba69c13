// Logic, shifts and bit fields.
#include <algorithm>

#include "instructions/instructions.h"

namespace standin {
namespace bitwise {

template <class T>
u32 leading_zeros(T a) { return a ? __builtin_clzll(a) - (64 - width<T>) : width<T>; }

void invert(Decoder& d) {
    d.unary<Pred | Bits>([](auto a) {
        if constexpr (std::is_same_v<decltype(a), bool>) return !a;
        else return ~a;
    });
}

void lop3(Decoder& d) {
    d.take_type(B32);
    d.compute([](u32 a, u32 b, u32 c, u32 table) {
        u32 result = 0;
        for (int row = 0; row < 8; row++)
            if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
        return result;
    });
}

// A count beyond the width is clamped, where the host would take it modulo the width.
void shl(Decoder& d) {
    d.with_type<Bits>([&](auto zero) {
        using T = decltype(zero);
        d.compute([](T a, u32 count) -> T { return count < width<T> ? u64(a) << count : 0; });
    });
}

void shr(Decoder& d) {
    d.with_type<Bits | Integers>([&](auto zero) {
        using T = decltype(zero);
        d.compute([](T a, u32 count) -> T {
            return count < width<T> ? a >> count : std::is_signed_v<T> ? a >> (width<T> - 1) : 0;
        });
    });
}

void shf(Decoder& d) {
    bool right = d.expect_one_of({".l", ".r"}), clamp = d.expect_one_of({".wrap", ".clamp"});
    d.take_type(B32);
    d.compute([=](u32 low, u32 high, u32 count) -> u32 {
        u64 both = u64(high) << 32 | low;
        count = clamp ? std::min(count, 32u) : count % 32;
        return right ? both >> count : both << count >> 32;
    });
}

void popc(Decoder& d) {
    d.with_type<B32 | B64>([&](auto zero) {
        d.compute([](decltype(zero) a) -> u32 { return __builtin_popcountll(a); });
    });
}

void clz(Decoder& d) {
    d.with_type<B32 | B64>([&](auto zero) { d.compute([](decltype(zero) a) { return leading_zeros(a); }); });
}

void bfind(Decoder& d) {
    bool as_shift = d.take(".shiftamt");
    d.with_type<U32 | S32 | U64 | S64>([&](auto zero) {
        using T = decltype(zero);
        d.compute([=](T a) -> u32 {
            u32 zeros = leading_zeros(std::make_unsigned_t<T>(a < 0 ? ~a : a));
            return zeros == width<T> ? ~0u : as_shift ? zeros : width<T> - 1 - zeros;
        });
    });
}

void brev(Decoder& d) {
    d.unary<B32 | B64>([](auto a) {
        decltype(a) reversed = 0;
        for (unsigned i = 0; i < width<decltype(a)>; i++) reversed = reversed << 1 | (a >> i & 1);
        return reversed;
    });
}

void bfe(Decoder& d) {
    d.with_type<U32 | S32 | U64 | S64>([&](auto zero) {
        using T = decltype(zero);
        d.compute([](T a, u32 position, u32 length) -> T {
            position &= 0xFF, length &= 0xFF;
            if (length == 0) return 0;
            // In 128 bits the part of a field that lies past the top is already the right filling.
            s128 field = s128(a) >> std::min(position, 64u);
            length = std::min(length, 64u);
            bool negative = std::is_signed_v<T> && field >> (length - 1) & 1;
            return negative ? field | ~low_mask(length) : field & low_mask(length);
        });
    });
}

void bfi(Decoder& d) {
    d.with_type<B32 | B64>([&](auto zero) {
        using T = decltype(zero);
        d.compute([](T field, T base, u32 position, u32 length) -> T {
            position &= 0xFF, length &= 0xFF;
            if (position >= width<T>) return base;
            T mask = low_mask(length) << position;
            return (base & ~mask) | (field << position & mask);
        });
    });
}

// The count of bits in szext and bmsk.
auto take_count_mode(Decoder& d) {
    d.require(70, 76);
    bool clamp = d.expect_one_of({".wrap", ".clamp"});
    return [=](u32 count) { return clamp ? std::min(count, 32u) : count % 32; };
}

void szext(Decoder& d) {
    auto limited = take_count_mode(d);
    d.with_type<U32 | S32>([&](auto zero) {
        using T = decltype(zero);
        d.compute([=](T a, u32 count) -> T {
            u32 dropped = 32 - limited(count);
            return dropped == 32 ? 0 : T(u32(a) << dropped) >> dropped;
        });
    });
}

void bmsk(Decoder& d) {
    auto limited = take_count_mode(d);
    d.take_type(B32);
    d.compute([=](u32 position, u32 length) -> u32 { return low_mask(limited(length)) << limited(position); });
}

void prmt(Decoder& d) {
    // A named mode is a choice among four fixed selectors.
    static constexpr u16 selectors[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123}, {0x0000, 0x1111, 0x2222, 0x3333},
        {0x3210, 0x3211, 0x3222, 0x3333}, {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
    };
    std::optional<int> mode = d.take_one_of({".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"});
    d.take_type(B32);
    d.compute([=](u32 low, u32 high, u32 selector) {
        if (mode) selector = selectors[*mode][selector % 4];
        u64 bytes = u64(high) << 32 | low;
        u32 result = 0;
        for (int i = 0; i < 4; i++, selector >>= 4) {
            s8 byte = bytes >> 8 * (selector & 7);
            result |= u32(u8(selector & 8 ? byte >> 7 : byte)) << 8 * i;
        }
        return result;
    });
}

}  // namespace bitwise

const Definitions bit_instructions = {
    {"and", [](Decoder& d) { d.binary<Pred | Bits>([](auto a, auto b) { return a & b; }); }},
    {"or", [](Decoder& d) { d.binary<Pred | Bits>([](auto a, auto b) { return a | b; }); }},
    {"xor", [](Decoder& d) { d.binary<Pred | Bits>([](auto a, auto b) { return a ^ b; }); }},
    {"cnot", [](Decoder& d) { d.unary<Bits>([](auto a) { return a == 0; }); }},
    {"not", bitwise::invert},
    {"lop3", bitwise::lop3},
    {"shl", bitwise::shl},
    {"shr", bitwise::shr},
    {"shf", bitwise::shf},
    {"popc", bitwise::popc},
    {"clz", bitwise::clz},
    {"bfind", bitwise::bfind},
    {"brev", bitwise::brev},
    {"bfe", bitwise::bfe},
    {"bfi", bitwise::bfi},
    {"szext", bitwise::szext},
    {"bmsk", bitwise::bmsk},
    {"prmt", bitwise::prmt},
};

}  // namespace standin
