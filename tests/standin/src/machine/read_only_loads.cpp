#include "machine/read_only_loads.h"

#include <algorithm>

namespace standin {

bool ReadOnlyLoads::mark(Bits Page::*own, Bits Page::*other, u64 address, u64 length) {
    for (u64 end = address + length; address < end;) {
        u64 first = address % word_bits, count = std::min(end - address, word_bits - first);
        u64 word = address % page_bytes / word_bits, mask = ~u64(0) >> (word_bits - count) << first;
        Page& page = pages[address / page_bytes];
        if ((page.*other)[word] & mask) return false;
        (page.*own)[word] |= mask;
        address += count;
    }
    return true;
}

}  // namespace standin
