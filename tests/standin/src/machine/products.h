// The arithmetic that mma and wgmma have in common.
#pragma once

#include "machine/warp.h"

namespace standin {

enum class Element : u8 { F16, BF16, TF32, E4M3, E5M2, S8, U8 };

constexpr u32 size_of(Element element) { return element == Element::TF32 ? 4 : element <= Element::BF16 ? 2 : 1; }

// Whatever the type, an instruction consumes 32 bytes of each row of A.
constexpr u32 depth_of(Element element) { return 32 / size_of(element); }

// Writes the values of `count` packed elements, `step` apart.
void decode_elements(Element element, const void* packed, u32 count, double* to, u32 step);

// Row by row. A double holds every element exactly.
using Matrix = std::vector<double>;

// The rows of A and of the sums that one warp holds.
constexpr u32 warp_rows = 16;

// Gathers a warp's rows of A from the four registers that start at operand `first`.
void gather_left(const Lanes& lanes, u32 first, Element element, double* rows);

// Where a lane's sum number `index` lies in the warp's rows.
constexpr u32 sum_position(u32 lane, u32 index, u32 columns) {
    return (lane / 4 + index / 2 % 2 * 8) * columns + index / 4 * 8 + lane % 4 * 2 + index % 2;
}

// sums += left * right, for one warp's rows. `columns` is a multiple of 8.
void multiply_add(const double* left, const double* right, double* sums, u32 depth, u32 columns);

// The 32-bit sums. The ISA leaves the order and rounding of a float sum open: here it is taken in f64 and rounded once.
enum class Sum : u8 { F32, S32, SaturatedS32 };

inline double decode_sum(Sum kind, u32 bits) { return kind == Sum::F32 ? double(from_bits<float>(bits)) : s32(bits); }

inline u32 encode_sum(Sum kind, double value) {
    if (kind == Sum::F32) return value == value ? to_bits(float(value)) : 0x7FFFFFFF;
    return s64(kind == Sum::S32 ? value : std::clamp<double>(value, INT32_MIN, INT32_MAX));
}

}  // namespace standin
