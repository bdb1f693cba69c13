// Device memory, and a running kernel's view of it.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "machine/storage.h"

namespace standin {

// Device memory starts here, above anything that a host can map.
constexpr u64 first_device_address = 0x00D0'0000'0000'0000;
constexpr bool is_device_address(u64 address) { return address >= first_device_address; }

// Where a space appears among generic addresses. No host can map these, and their low halves are large,
// so that a generic address used as a shared or local one faults.
constexpr u64 window_base(Space space) {
    if (space == Space::Cluster) space = Space::Shared;
    return space == Space::Global ? 0 : 0x00E0'0000'8000'0000 + (u64(space) << 40);
}

// A run of bytes with a device address.
struct Region {
    u8* data = nullptr;
    u64 address = 0, size = 0;

    // Null unless all `length` bytes are inside.
    u8* find(u64 start, u64 length) const {
        u64 offset = start - address;
        return offset < size && length <= size - offset ? data + offset : nullptr;
    }
};

struct Allocation : Region {
    enum Kind {
        Plain,
        Pooled,   // exists from when one stream gets to the allocation until one gets to the free
        InGraph,  // exists from a graph's allocation node until its free, at the same address in each launch
        Pinned,   // host memory, which every device sees at the host's address
    };

    Allocation(int owner, u64 size, Kind kind) : Region{nullptr, 0, size}, owner(owner), kind(kind), storage(size) {
        data = storage.data();
    }

    bool is_stream_ordered() const { return kind == Pooled || kind == InGraph; }
    bool is_usable() const { return !is_stream_ordered() || (reached && !released); }

    int owner;  // a context's number. A pool's memory goes under the primary one, whose number is its device's
    Kind kind;
    Storage storage;
    std::atomic<bool> reached = false, released = false;
};

// The memory that a context's kernels can reach. Peer access to a context opens none of its device's pool.
struct Reach {
    std::set<int> contexts, pools;

    bool covers(const Allocation& allocation) const {
        if (allocation.kind == Allocation::Pinned) return true;
        return (allocation.is_stream_ordered() ? pools : contexts).count(allocation.owner);
    }
};

// The global memory of every device, in one address space. Safe to use from several threads.
class GlobalMemory {
public:
    std::shared_ptr<Allocation> allocate(int owner, u64 size, Allocation::Kind kind = Allocation::Plain);
    std::shared_ptr<Allocation> containing(u64 address) const;
    void release(u64 address);

private:
    mutable std::mutex mutex;
    std::map<u64, std::shared_ptr<Allocation>> allocations;
    u64 next_address = first_device_address;
};

// One launch's way into global memory. It remembers what it has touched, to stay clear of the lock.
class GlobalView {
public:
    GlobalView(const GlobalMemory& memory, Reach reach) : memory(memory), reach(std::move(reach)) {}

    u8* find(u64 address, u64 length) {
        for (const auto& allocation : recent)
            if (u8* bytes = allocation->find(address, length)) return bytes;
        return look_up(address, length);
    }

private:
    u8* look_up(u64 address, u64 length);

    const GlobalMemory& memory;
    Reach reach;
    std::vector<std::shared_ptr<Allocation>> recent;
};

}  // namespace standin
