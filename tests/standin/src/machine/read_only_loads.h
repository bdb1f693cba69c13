// Holds a launch to the rule of `ld.global.nc`: nothing that it reads is written during the launch.
#pragma once

#include <array>
#include <unordered_map>

#include "ptx/types.h"

namespace standin {

class ReadOnlyLoads {
public:
    // Each is false if one of the bytes has been through the other.
    bool note_load(u64 address, u64 length) { return mark(&Page::loaded, &Page::written, address, length); }
    bool note_write(u64 address, u64 length) { return mark(&Page::written, &Page::loaded, address, length); }

private:
    static constexpr u64 page_bytes = 4096, word_bits = 64;
    using Bits = std::array<u64, page_bytes / word_bits>;  // one for each byte

    struct Page {
        Bits loaded = {}, written = {};
    };

    bool mark(Bits Page::*own, Bits Page::*other, u64 address, u64 length);

    std::unordered_map<u64, Page> pages;
};

}  // namespace standin
