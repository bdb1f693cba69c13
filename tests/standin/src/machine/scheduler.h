#pragma once

#include "machine/thread.h"

namespace standin {

struct Launch {
    Dimensions grid, block;
    u32 dynamic_shared_bytes;
    std::vector<u8> parameters;
    std::optional<Dimensions> cluster = {};
};

// Runs every cluster of blocks, one after another, on the calling thread. Throws the first Fault.
void run_grid(const Kernel& kernel, Launch& launch, GlobalView global, Region constants, Output& output);

}  // namespace standin
