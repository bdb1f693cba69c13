// One GPU thread: all that an instruction can see and change.
#pragma once

#include "machine/kernel.h"
#include "machine/memory.h"

namespace standin {

constexpr u32 warp_size = 32;

// Ends the launch.
struct Fault {
    enum Kind { IllegalAddress, MisalignedAddress, Other };
    Kind kind;
    std::string message;
};

// The memory that the threads of a block have in common.
struct BlockMemory {
    GlobalView global;
    Region shared, constants, parameters;
};

enum class Access { Read, Write };

struct Thread {
    enum State { Running, AtBarrier, AtAlignedBarrier, AtWarpBarrier, Exited };

    u64* registers;
    const Instruction* next;
    State state;
    u32 awaited;  // while waiting: the barrier's number, or the mask of lanes
    const Kernel* kernel;
    BlockMemory* memory;
    Region local;

    template <class T>
    T read(Slot slot) const { return from_bits<T>(registers[slot]); }

    template <class T>
    void write(Slot slot, T value) { registers[slot] = to_bits(value); }

    void jump(Slot label) { next = &kernel->code[registers[label]]; }
    void wait(State reason, u32 what) { state = reason, awaited = what; }

    // The host bytes behind a device address, or a Fault. `size` is a power of two.
    u8* access(Space space, u64 address, u32 size, Access access) {
        u8* bytes = find(space, address, size, access);
        if (!bytes || address & (size - 1)) bad_access(space, address, size, access);
        return bytes;
    }

private:
    // Addresses outside global memory are 32 bits wide, and sums of them wrap.
    u8* find(Space space, u64 address, u32 size, Access access) {
        switch (space) {
        case Space::Global: return memory->global.find(address, size);
        case Space::Shared: return memory->shared.find(u32(address), size);
        case Space::Local: return local.find(u32(address), size);
        case Space::Const: return memory->constants.find(u32(address), size);
        case Space::Param: return memory->parameters.find(u32(address), size);
        default: return find_generic(address, size, access);
        }
    }

    u8* find_generic(u64 address, u32 size, Access access);
    [[noreturn]] static void bad_access(Space space, u64 address, u32 size, Access access);
};

// The space that a generic address points into.
Space space_of(u64 address);

}  // namespace standin
