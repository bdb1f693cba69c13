// The functions that cuGetProcAddress hands out.
#pragma once

#include <atomic>
#include <vector>

#include "ptx/types.h"

namespace standin {

struct EntryPoint {
    const char* name;
    void* function;
    const std::atomic<u64>* calls;  // made through `function` so far
    int since;                      // the CUDA version from which the name means this function
};

const std::vector<EntryPoint>& entry_points();

}  // namespace standin
