// The cp.async copies that one thread has started and not yet waited for.
#pragma once

#include <algorithm>
#include <vector>

#include "machine/memory.h"

namespace standin {

// A copy lands as late as the ISA allows and spoils its destination as early, so that both a read before
// the wait and a copy into a buffer that is still in use give a wrong answer.
class AsyncCopies {
public:
    // The bytes past `source_size` become zero.
    void start(u8* to, u32 size, const u8* from, u32 source_size) {
        Copy copy{to, size, open_group, {}};
        std::copy_n(from, source_size, copy.bytes);
        pending.push_back(copy);
        std::memset(to, garbage_byte, size);
    }

    void commit_group() { open_group++; }

    // Completes the committed groups, except for the `spared` newest.
    void wait(u32 spared) {
        auto copy = pending.begin();
        for (; copy != pending.end() && copy->group + spared < open_group; ++copy)
            std::memcpy(copy->to, copy->bytes, copy->size);
        pending.erase(pending.begin(), copy);
    }

private:
    struct Copy {
        u8* to;
        u32 size;
        u64 group;
        u8 bytes[16];
    };

    std::vector<Copy> pending;  // oldest first
    u64 open_group = 0;
};

}  // namespace standin
