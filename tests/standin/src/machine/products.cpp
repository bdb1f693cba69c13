#include "machine/products.h"

#include "machine/floats.h"

namespace standin {
namespace {

template <class Bits, class Decode>
void decode_each(const void* packed, u32 count, double* to, u32 step, Decode decode) {
    for (u32 i = 0; i < count; i++) {
        Bits bits;
        std::memcpy(&bits, static_cast<const u8*>(packed) + i * sizeof bits, sizeof bits);
        to[i * step] = decode(bits);
    }
}

// Never destroyed: a kernel may still be running when the process exits.
const float* tabulate(u32 count, double (*decode)(u32)) {
    float* table = new float[count];
    for (u32 bits = 0; bits < count; bits++) table[bits] = decode(bits);
    return table;
}

}  // namespace

void decode_elements(Element element, const void* packed, u32 count, double* to, u32 step) {
    static const float* halves = tabulate(1 << 16, [](u32 bits) { return decode_float(format_of(F16), bits); });
    static const float* e4m3s = tabulate(1 << 8, [](u32 bits) { return e4m3.decode(bits); });
    switch (element) {
    case Element::F16: return decode_each<u16>(packed, count, to, step, [](u32 bits) { return halves[bits]; });
    case Element::E5M2: return decode_each<u8>(packed, count, to, step, [](u32 bits) { return halves[bits << 8]; });
    case Element::E4M3: return decode_each<u8>(packed, count, to, step, [](u32 bits) { return e4m3s[bits]; });
    case Element::S8: return decode_each<s8>(packed, count, to, step, [](s8 value) { return value; });
    case Element::U8: return decode_each<u8>(packed, count, to, step, [](u8 value) { return value; });
    case Element::BF16:
        return decode_each<u16>(packed, count, to, step, [](u32 bits) { return from_bits<float>(bits << 16); });
    case Element::TF32:  // the low 13 bits are ignored, not rounded
        return decode_each<u32>(packed, count, to, step, [](u32 bits) { return from_bits<float>(bits >> 13 << 13); });
    }
}

void gather_left(const Lanes& lanes, u32 first, Element element, double* rows) {
    u32 words[warp_rows][8];
    for (u32 lane = 0; lane < warp_size; lane++)
        for (u32 i = 0; i < 4; i++)
            words[lane / 4 + i % 2 * 8][lane % 4 + i / 2 * 4] = operand_of(*lanes[lane], first + i);
    decode_elements(element, words, warp_rows * depth_of(element), rows, 1);
}

void multiply_add(const double* left, const double* right, double* sums, u32 depth, u32 columns) {
    using Pair = double __attribute__((vector_size(16), aligned(8), may_alias));
    for (u32 column = 0; column < columns; column += 8) {
        for (u32 row = 0; row < warp_rows; row += 2) {
            Pair* upper = reinterpret_cast<Pair*>(sums + row * columns + column);
            Pair* lower = upper + columns / 2;
            Pair tile[] = {upper[0], upper[1], upper[2], upper[3], lower[0], lower[1], lower[2], lower[3]};
            for (u32 k = 0; k < depth; k++) {
                const Pair* b = reinterpret_cast<const Pair*>(right + k * columns + column);
#pragma GCC unroll 8
                for (u32 i = 0; i < 8; i++) tile[i] += left[(row + i / 4) * depth + k] * b[i % 4];
            }
#pragma GCC unroll 4
            for (u32 i = 0; i < 4; i++) upper[i] = tile[i], lower[i] = tile[4 + i];
        }
    }
}

}  // namespace standin
