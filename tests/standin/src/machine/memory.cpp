#include "machine/memory.h"

namespace standin {

std::shared_ptr<Allocation> GlobalMemory::allocate(int owner, u64 size, Allocation::Kind kind) {
    auto allocation = std::make_shared<Allocation>(owner, size, kind);

    // Device addresses are never reused and lie far apart, so stale and stray pointers fault. They are
    // aligned to the 256 bytes that CUDA promises, and to no more.
    constexpr u64 gap = 1 << 30;
    std::lock_guard lock(mutex);
    allocation->address = kind == Allocation::Pinned ? reinterpret_cast<u64>(allocation->data) : next_address + 256;
    next_address += align_up(size, gap) + gap;
    return allocations[allocation->address] = allocation;
}

std::shared_ptr<Allocation> GlobalMemory::containing(u64 address) const {
    std::lock_guard lock(mutex);
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    const auto& allocation = std::prev(after)->second;
    return allocation->find(address, 1) ? allocation : nullptr;
}

void GlobalMemory::release(u64 address) {
    std::lock_guard lock(mutex);
    if (auto entry = allocations.extract(address)) entry.mapped()->released = true;
}

u8* GlobalView::look_up(u64 address, u64 length) {
    constexpr size_t remembered = 16;
    std::shared_ptr<Allocation> allocation = memory.containing(address);
    if (!allocation || !allocation->is_usable() || !reach.covers(*allocation)) return nullptr;
    if (recent.size() == remembered) recent.erase(recent.begin());
    recent.push_back(allocation);
    return allocation->find(address, length);
}

}  // namespace standin
