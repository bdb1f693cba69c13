#include "ptx/types.h"

namespace standin {
namespace {

// Both lists are in the order of their enumerations.
constexpr std::string_view type_names[] = {
    ".pred", ".b8",  ".b16", ".b32", ".b64",  ".u8",  ".u16", ".u32",   ".u64",    ".s8",
    ".s16",  ".s32", ".s64", ".f16", ".bf16", ".f32", ".f64", ".f16x2", ".bf16x2",
};
constexpr std::string_view space_names[] = {
    "generic", ".global", ".shared", ".local", ".const", ".param", ".reg", ".shared::cluster",
};

}  // namespace

std::optional<Type> type_named(std::string_view name) {
    for (unsigned i = 0; i < std::size(type_names); i++)
        if (type_names[i] == name) return Type(1 << i);
    return std::nullopt;
}

std::optional<Space> space_named(std::string_view name) {
    for (unsigned i = 1; i < std::size(space_names); i++)
        if (space_names[i] == name) return Space(i);
    return std::nullopt;
}

std::string name_of(Type type) { return std::string(type_names[__builtin_ctz(type)]); }
std::string name_of(Space space) { return std::string(space_names[int(space)]); }

}  // namespace standin
