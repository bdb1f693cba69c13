// PTX's types and state spaces, and the C++ types that hold their values.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace standin {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using u128 = unsigned __int128;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;
using s128 = __int128;

// One bit each, so that `S32 | U32` names the types that an instruction takes.
enum Type : unsigned {
    Pred = 1 << 0,
    B8 = 1 << 1, B16 = 1 << 2, B32 = 1 << 3, B64 = 1 << 4,
    U8 = 1 << 5, U16 = 1 << 6, U32 = 1 << 7, U64 = 1 << 8,
    S8 = 1 << 9, S16 = 1 << 10, S32 = 1 << 11, S64 = 1 << 12,
    F16 = 1 << 13, BF16 = 1 << 14, F32 = 1 << 15, F64 = 1 << 16,
    F16x2 = 1 << 17, BF16x2 = 1 << 18,
};
using TypeSet = unsigned;

// Only memory accesses and conversions take bytes, so the usual sets leave them out.
constexpr TypeSet Bytes = B8 | U8 | S8;
constexpr TypeSet Bits = B16 | B32 | B64;
constexpr TypeSet Unsigned = U16 | U32 | U64;
constexpr TypeSet Signed = S16 | S32 | S64;
constexpr TypeSet Integers = Unsigned | Signed;
constexpr TypeSet Floats = F32 | F64;
constexpr TypeSet Halves = F16 | BF16 | F16x2 | BF16x2;

constexpr bool is_untyped(Type type) { return type & (B8 | Bits); }
constexpr bool is_integer(Type type) { return type & (U8 | S8 | Integers); }
constexpr bool is_signed(Type type) { return type & (S8 | Signed); }

constexpr unsigned width_of(Type type) {
    if (type == Pred) return 1;
    if (type & Bytes) return 8;
    if (type & (B16 | U16 | S16 | F16 | BF16)) return 16;
    return type & (B64 | U64 | S64 | F64) ? 64 : 32;
}

constexpr Type untyped(unsigned width) {
    return width == 8 ? B8 : width == 16 ? B16 : width == 32 ? B32 : B64;
}

// Cluster is the shared memory of any block in the cluster.
enum class Space : u8 { Generic, Global, Shared, Local, Const, Param, Register, Cluster };

constexpr bool is_seen_by_other_threads(Space space) {
    return space == Space::Generic || space == Space::Global || space == Space::Shared || space == Space::Cluster;
}

std::optional<Type> type_named(std::string_view name);
std::optional<Space> space_named(std::string_view name);
std::string name_of(Type type);
std::string name_of(Space space);

template <class T>
constexpr unsigned width = 8 * sizeof(T);

template <class T>
constexpr Type type_of() {
    if (std::is_same_v<T, bool>) return Pred;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? F32 : F64;
    if (std::is_signed_v<T>) return sizeof(T) == 1 ? S8 : sizeof(T) == 2 ? S16 : sizeof(T) == 4 ? S32 : S64;
    return sizeof(T) == 1 ? U8 : sizeof(T) == 2 ? U16 : sizeof(T) == 4 ? U32 : U64;
}

// Calls `action` with a zero of the C++ type that holds `type`, instantiating it for `Allowed` only.
template <TypeSet Allowed, class Action>
void visit_type(Type type, Action action) {
    if constexpr (Allowed & Pred) if (type == Pred) action(bool{});
    if constexpr (Allowed & (B8 | U8)) if (type & (B8 | U8)) action(u8{});
    if constexpr (Allowed & (B16 | U16)) if (type & (B16 | U16)) action(u16{});
    if constexpr (Allowed & (B32 | U32)) if (type & (B32 | U32)) action(u32{});
    if constexpr (Allowed & (B64 | U64)) if (type & (B64 | U64)) action(u64{});
    if constexpr (Allowed & S8) if (type == S8) action(s8{});
    if constexpr (Allowed & S16) if (type == S16) action(s16{});
    if constexpr (Allowed & S32) if (type == S32) action(s32{});
    if constexpr (Allowed & S64) if (type == S64) action(s64{});
    if constexpr (Allowed & F32) if (type == F32) action(float{});
    if constexpr (Allowed & F64) if (type == F64) action(double{});
}

// A signed value is sign-extended, which is what `ld` and `cvt` owe a wider destination register.
template <class T>
u64 to_bits(T value) {
    if constexpr (std::is_integral_v<T>) {
        return u64(value);
    } else {
        std::conditional_t<sizeof(T) == 4, u32, u64> bits;
        std::memcpy(&bits, &value, sizeof bits);
        return bits;
    }
}

template <class T>
T from_bits(u64 bits) {
    if constexpr (std::is_same_v<T, bool>) {
        return bits & 1;
    } else {
        T value;
        std::memcpy(&value, &bits, sizeof value);
        return value;
    }
}

constexpr u64 low_mask(unsigned count) { return count >= 64 ? ~u64(0) : (u64(1) << count) - 1; }
constexpr u64 align_up(u64 value, u64 alignment) { return (value + alignment - 1) / alignment * alignment; }

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "device memory is read in the host's byte order");

}  // namespace standin
