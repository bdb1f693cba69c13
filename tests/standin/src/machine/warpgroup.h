// What four consecutive warps have in common: their wgmma operations, and their count of registers.
#pragma once

#include <deque>

#include "machine/products.h"
#include "machine/thread.h"

namespace standin {

constexpr u32 warpgroup_warps = 4;

// The upper half of a 32-bit register's slot says what wgmma may do with it. Arithmetic clears that half and `mov`
// copies it, which matches ptxas: it gives both ends of such a move one physical register.
namespace register_mark {
constexpr u64 fenced = u64(0xFE) << 56;     // not written since a wgmma.fence
constexpr u64 literal = u64(0xC0) << 56;    // set to a literal, which compilers move across the fence
constexpr u64 in_flight = u64(0xA5) << 56;  // a sum that has not been waited for. The next 24 bits say which
constexpr u64 of(u64 bits) { return bits & u64(0xFF) << 56; }
}

// One wgmma.mma_async, from when the first warp issues it until the last has waited for it.
struct Multiplication {
    struct Part {
        std::vector<u32> sums;  // register by register, and within each lane by lane
        std::vector<u32> left;  // A's registers in the same order, unless A is in shared memory
    };

    const Instruction* instruction;
    u32 operands;  // where its slots start in Kernel::operand_lists
    std::array<u64, 2> descriptors;
    u32 group;
    std::vector<u32> chunks = {};  // of shared memory, which it still reads
    Matrix left = {}, right = {};
    std::array<Part, warpgroup_warps> parts = {};
};

struct Warpgroup {
    struct Member {
        u32 issued = 0, collected = 0;  // multiplications
        u32 committed = 0;              // groups
        bool has_fenced = false;        // since it last collected a sum
        u32 registers = 0;              // for each thread
    };

    Multiplication& multiplication(u32 number) { return in_flight[number - retired]; }

    std::array<Member, warpgroup_warps> members;
    std::deque<Multiplication> in_flight;
    u32 retired = 0;
};

}  // namespace standin
