// The books of a device's default memory pool. No memory is really kept or reused.
#pragma once

#include <algorithm>

#include "ptx/types.h"

namespace standin {

struct Pool {
    u64 release_threshold = 0;
    u64 used = 0, most_used = 0, reserved = 0, most_reserved = 0;
    int follows_events = 1, reuses_opportunistically = 1, adds_dependencies = 1;

    void take(u64 size) {
        used += size;
        reserved = std::max(reserved, used);
        most_used = std::max(most_used, used);
        most_reserved = std::max(most_reserved, reserved);
    }

    void trim_to(u64 kept) { reserved = std::max(used, std::min(reserved, kept)); }
};

}  // namespace standin
