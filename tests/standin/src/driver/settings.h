// The machine that the stand-in claims to be.
#pragma once

#include "machine/kernel.h"

namespace standin {

struct Architecture {
    int number;             // 90 for sm_90
    int first_ptx_version;  // 78 for PTX ISA 7.8
    int shared_kib;         // the most that a block can opt in to
    int threads_per_multiprocessor;

    int reserved_shared_bytes() const { return number >= 80 ? 1024 : 0; }  // for each block
    int multiprocessor_shared_bytes() const { return shared_kib * 1024 + reserved_shared_bytes(); }
};

const Architecture* find_architecture(int number);

// The limits that every architecture has in common.
constexpr u32 max_block_threads = 1024;
constexpr Dimensions max_block_size{1024, 1024, 64};
constexpr Dimensions max_grid_size{0x7FFFFFFF, 65535, 65535};
constexpr int default_shared_bytes = 48 * 1024;
constexpr int multiprocessor_count = 4;

struct Settings {
    int device_count;
    Architecture architecture;
    int driver_version;
    u64 memory_bytes;
    u32 max_function_threads;
    bool has_pools;
    bool verbose;

    int newest_ptx_version() const;
};

// Read from the environment on first use.
const Settings& settings();

}  // namespace standin
