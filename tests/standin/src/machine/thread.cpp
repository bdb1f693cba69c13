#include "machine/thread.h"

#include <cstdio>

#include "machine/block.h"

namespace standin {

void fail(const std::string& message) { throw Fault{Fault::Other, message}; }

Space space_of(u64 address) {
    for (Space space : {Space::Shared, Space::Local, Space::Const, Space::Param})
        if (address - window_base(space) <= UINT32_MAX) return space;
    return Space::Global;
}

std::string Thread::describe_triple(Slot first) const {
    auto axis = [&](int i) { return std::to_string(registers[first + i]); };
    return axis(0) + "," + axis(1) + "," + axis(2);
}

Fault Thread::located(Fault fault, const Instruction* at) const {
    fault.message += " in " + kernel->name + ", line " + std::to_string(at ? at->line : line()) + ", block (" +
                     describe_triple(slot::block_index) + "), thread (" + describe_triple(slot::thread_index) + ")";
    return fault;
}

u8* Thread::find_in_cluster(u32 address, u32 size, Access access) {
    Block* owner = block->cluster.block_at(address);
    return owner ? find_shared(*owner, address, size, access) : nullptr;
}

u8* Thread::find_generic(u64 address, u32 size, Access access) {
    Space space = space_of(address);
    if (access == Access::Write && (space == Space::Const || space == Space::Param)) return nullptr;
    return find(space == Space::Shared ? Space::Cluster : space, address - window_base(space), size, access);
}

void Thread::bad_access(Space space, u64 address, u32 size, u32 alignment, Access access) {
    bool misaligned = address % alignment;
    char message[128];
    std::snprintf(message, sizeof message, "%s %s of %u bytes at %s address 0x%llx",
                  misaligned ? "misaligned" : "invalid", access == Access::Read ? "read" : "write", size,
                  name_of(space).c_str(), static_cast<unsigned long long>(address));
    throw Fault{misaligned ? Fault::MisalignedAddress : Fault::IllegalAddress, message};
}

}  // namespace standin
