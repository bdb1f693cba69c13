// One GPU thread: all that an instruction can see and change.
#pragma once

#include "machine/async_copies.h"
#include "machine/async_proxy.h"
#include "machine/kernel.h"
#include "machine/memory.h"
#include "machine/read_only_loads.h"

namespace standin {

constexpr u32 all_lanes = 0xFFFFFFFF;

// Ends the launch.
struct Fault {
    enum Kind { IllegalAddress, MisalignedAddress, InvalidAddressSpace, Assertion, Other };
    Kind kind;
    std::string message;
};

[[noreturn]] void fail(const std::string& message);

// What kernels have written for the host's stdout and stderr.
struct Output {
    std::string printed, assertions;
};

// The memory that the threads of a block have in common.
struct BlockMemory {
    GlobalView global;
    Region shared, constants, parameters;
    Output& output;
    ReadOnlyLoads& read_only_loads;   // of the whole launch
    std::optional<AsyncProxy> proxy;  // only for a kernel that uses it
};

enum class Access { Read, Write };

// The space that a generic address points into.
Space space_of(u64 address);

struct Block;
struct Collective;

// What a Blocked thread waits for.
struct Condition {
    const char* description;
    bool (*holds)(const Thread&);
    bool is_late;  // the wait goes on while anything else in the block can run
};

struct Thread {
    enum State { Running, Yielded, AtBarrier, AtAlignedBarrier, AtCollective, Polling, Blocked, Exited };

    u64* registers;
    const Instruction* next;
    State state;
    u32 awaited;  // while waiting: a barrier's number, a mask of lanes, an mbarrier's address or a count
    const Kernel* kernel;
    BlockMemory* memory;
    Block* block;
    Region local;
    const Collective* collective = nullptr;  // while AtCollective
    const Condition* condition = nullptr;    // while Blocked
    u32 polls = 0;
    u32 bulk_groups = 0;                     // committed so far
    u32 cluster_generation = 0;              // the one that its arrival at barrier.cluster opens, until its wait
    u64 synchronised_at = 0, fenced_at = 0;  // by AsyncProxy::now
    AsyncCopies copies{};

    template <class T>
    T read(Slot slot) const { return from_bits<T>(registers[slot]); }

    template <class T>
    void write(Slot slot, T value) { registers[slot] = to_bits(value); }

    void jump(Slot label) { next = &kernel->code[registers[label]]; }
    void wait(State reason, u32 what) { state = reason, awaited = what; }
    void wait_until(const Condition& until, u32 what) { condition = &until, wait(Blocked, what); }

    // Follows a wait or a read that may order other threads' writes before this one's next fence.
    void synchronise() {
        if (memory->proxy) synchronised_at = memory->proxy->now();
    }

    // Follows a read by which the thread may be waiting for another. After a few it gives way.
    void count_poll() {
        synchronise();
        if (++polls % 8 == 0) state = Yielded;
    }

    // "x,y,z"
    std::string describe_triple(Slot first) const;
    // Adds the kernel, line, block and thread to the message.
    Fault located(Fault fault, const Instruction* at = nullptr) const;
    int line() const { return next[-1].line; }

    // The host bytes behind a device address, or a Fault. `size` is a power of two.
    u8* access(Space space, u64 address, u32 size, Access kind) { return access(space, address, size, size, kind); }

    u8* access(Space space, u64 address, u32 size, u32 alignment, Access kind) {
        u8* bytes = find(space, address, size, kind);
        if (!bytes || address & (alignment - 1)) bad_access(space, address, size, alignment, kind);
        return bytes;
    }

private:
    // Addresses outside global memory are 32 bits wide, and sums of them wrap.
    u8* find(Space space, u64 address, u32 size, Access access) {
        switch (space) {
        case Space::Global:
            if (u8* bytes = memory->global.find(address, size)) {
                if (access == Access::Write && !memory->read_only_loads.note_write(address, size))
                    fail("write to memory that ld.global.nc has read");
                return bytes;
            }
            // NVRTC reads a pointer to a constant with ld.global: on a GPU the constants are global memory too.
            return space_of(address) == Space::Const ? find_generic(address, size, access) : nullptr;
        case Space::Shared: return find_shared(*memory, address, size, access);
        case Space::Cluster: return find_in_cluster(address, size, access);
        case Space::Local: return local.find(u32(address), size);
        case Space::Const: return memory->constants.find(u32(address), size);
        case Space::Param: return memory->parameters.find(u32(address), size);
        default: return find_generic(address, size, access);
        }
    }

    u8* find_shared(BlockMemory& owner, u32 address, u32 size, Access access) {
        u8* bytes = owner.shared.find(address, size);
        if (owner.proxy && bytes && access == Access::Write)
            owner.proxy->write_ordinarily(*this, bytes - owner.shared.data);
        return bytes;
    }

    u8* find_in_cluster(u32 address, u32 size, Access access);
    u8* find_generic(u64 address, u32 size, Access access);
    [[noreturn]] static void bad_access(Space space, u64 address, u32 size, u32 alignment, Access access);
};

}  // namespace standin
