// A kernel as the decoder leaves it, ready to run.
#pragma once

#include <array>
#include <new>
#include <vector>

#include "ptx/types.h"

namespace standin {

struct Thread;

// An index into a thread's registers. Literals, the addresses of variables and the positions of labels
// have slots too, so a running instruction never asks what kind of operand it has.
using Slot = u32;

constexpr u32 warp_size = 32;
constexpr int block_registers = 64 * 1024;

// The slots that every kernel begins with.
namespace slot {
enum : Slot {
    always,  // true: the guard of an instruction that has none
    sink,    // the destination `_`
    carry,
    lane,
    warp,
    dynamic_shared_size,
    lane_masks,                     // five: eq, lt, le, gt, ge
    thread_index = lane_masks + 5,  // this one and the next three are x, y, z
    block_size = thread_index + 3,
    block_index = block_size + 3,
    grid_size = block_index + 3,
    first_free = grid_size + 3,
};
}

// What an instruction does: a closure over its slots and modifiers, stored in place to keep code compact.
class Action {
public:
    template <class Closure>
    explicit Action(Closure closure) {
        static_assert(sizeof closure <= sizeof storage && std::is_trivially_copyable_v<Closure>);
        new (storage) Closure(closure);
        invoke = [](const void* self, Thread& thread) { (*static_cast<const Closure*>(self))(thread); };
    }

    void operator()(Thread& thread) const { invoke(storage, thread); }

private:
    void (*invoke)(const void*, Thread&);
    alignas(u64) u8 storage[48];
};

struct Guard {
    Slot predicate = slot::always;
    bool runs_when = true;
};

struct Instruction {
    Guard guard;
    Action action;
    int line;
};

using Dimensions = std::array<u32, 3>;

inline u64 volume(Dimensions extent) { return u64(extent[0]) * extent[1] * extent[2]; }

struct Kernel {
    struct Parameter {
        u64 offset, size;
    };

    std::string name;
    std::vector<Instruction> code;
    std::vector<u64> registers;       // as each thread starts
    std::vector<Slot> jump_table;     // the labels of all .branchtargets lists, end to end
    std::vector<Slot> operand_lists;  // the operands of all warp-wide instructions, end to end
    std::vector<Parameter> parameters;
    u64 parameter_bytes = 0, local_bytes = 0, shared_bytes = 0;
    u64 dynamic_shared_start = 0;
    std::vector<Slot> shared_addresses;  // of the .shared variables, which differ within a cluster
    std::vector<Slot> wgmma_registers;   // wgmma's register operands, and those that `mov` links to them
    std::optional<Dimensions> max_block, required_block, required_cluster;
    bool needs_cluster = false;
    u32 max_cluster_blocks = 0;  // 0 for no limit of the kernel's own
    u32 register_limit = 0;      // what a thread starts with. 0 unless the kernel has setmaxnreg
    bool uses_async_proxy = false;
};

}  // namespace standin
