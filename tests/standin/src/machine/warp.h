// Instructions that the lanes of a warp carry out together.
#pragma once

#include "machine/thread.h"

namespace standin {

// By lane number. Null for a lane that takes no part: it has exited, is absent, or is not in the mask.
using Lanes = std::array<Thread*, warp_size>;

struct Collective {
    enum Gathering : u8 {
        Masked,   // every live lane of the mask, at this instruction or at one with the same `perform`
        Aligned,  // all 32 lanes, at this very instruction
        Live,     // every live lane, at this very instruction
        Present,  // whichever lanes happen to be at this instruction
    };

    const char* name;
    void (*perform)(const Lanes&);
    Gathering gathering;
    u32 operands;  // where its slots start in Kernel::operand_lists
};

// The register behind an operand of the collective at which the thread waits.
inline u64& operand_of(Thread& thread, u32 index) {
    return thread.registers[thread.kernel->operand_lists[thread.collective->operands + index]];
}

// The threads of one warp. The last warp of a block may have fewer than 32.
struct Warp {
    Thread* threads;
    u32 size;

    // Performs each collective whose lanes have all arrived, and lets them go on. False if there was none.
    bool complete_collectives() const;

    // Why a thread of this warp cannot leave its collective.
    std::string describe_wait(const Thread& waiter) const;

private:
    u32 live_lanes() const;
    u32 arrived_lanes(const Thread& waiter) const;
};

}  // namespace standin
