// The types of the matrices that mma and wgmma multiply.
#pragma once

#include "decode/decoder.h"
#include "machine/products.h"

namespace standin {

struct Factors {
    Element left, right;
    Sum sum;

    Type register_type() const { return left == Element::F16 ? F16x2 : left == Element::BF16 ? BF16x2 : B32; }
};

// Takes the types of A and B, which follow that of the sums.
inline Factors take_factors(Decoder& d, Type sum_type) {
    constexpr std::string_view names[] = {".f16", ".bf16", ".tf32", ".e4m3", ".e5m2", ".s8", ".u8"};
    std::vector<Element> found;
    for (const std::string& modifier : d.operation.modifiers) {
        auto name = std::find(std::begin(names), std::end(names), modifier);
        if (name != std::end(names) && d.take(modifier)) found.push_back(Element(name - names));
    }
    if (found.size() != 2) d.fail("The types of A and B are required");
    bool is_whole = sum_type == S32;
    bool go_together = found[0] == found[1] || (size_of(found[0]) == 1 && size_of(found[1]) == 1);
    if (!go_together || (found[0] >= Element::S8) != is_whole || (found[1] >= Element::S8) != is_whole)
        d.fail("The types do not multiply");
    return {found[0], found[1], !is_whole ? Sum::F32 : d.take(".satfinite") ? Sum::SaturatedS32 : Sum::S32};
}

}  // namespace standin
