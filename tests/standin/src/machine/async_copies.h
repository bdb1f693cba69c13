// The cp.async copies that one thread has started and not yet waited for.
#pragma once

#include <algorithm>
#include <vector>

#include "machine/memory.h"

namespace standin {

struct Thread;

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

    // How many copies the thread has started.
    u64 started() const { return landed + pending.size(); }

    // How many of them lie in the committed groups, leaving out the `spared` newest groups.
    u64 started_before(u32 spared) const {
        auto is_spared = [&](const Copy& copy) { return copy.group + spared >= open_group; };
        return landed + (std::find_if(pending.begin(), pending.end(), is_spared) - pending.begin());
    }

    // Completes the first `count` copies that `owner` ever started.
    void land(Thread& owner, u64 count);

private:
    struct Copy {
        u8* to;
        u32 size;
        u64 group;
        u8 bytes[16];
    };

    std::vector<Copy> pending;  // oldest first
    u64 open_group = 0, landed = 0;
};

}  // namespace standin
