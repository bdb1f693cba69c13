// What the threads of a block, and the blocks of a cluster, have in common while they run.
#pragma once

#include <functional>

#include "machine/mbarrier.h"
#include "machine/warpgroup.h"

namespace standin {

constexpr u32 barrier_count = 16;

// A block's shared addresses start at its rank times this, as on a GPU. They are thus cluster addresses too.
constexpr u32 block_window = 1 << 24;

// A barrier that is given a count of threads. It counts whole warps.
struct NamedBarrier {
    u32 expected = 0, arrived_warps = 0, generation = 0;
};

// Asynchronous work that ends by signalling an mbarrier.
struct Delivery {
    Mbarrier barrier;
    std::function<void()> land;
    const Thread* issuer;
    const Instruction* instruction;
    bool is_bulk;
};

// A bulk copy from shared to global memory.
struct BulkStore {
    struct Piece {
        u8* to;
        u32 size;
        u8 bytes[chunk_bytes];
    };

    const Thread* issuer;
    const Instruction* instruction;
    u32 group;
    std::vector<u32> chunks;  // of shared memory, which it still reads
    std::vector<Piece> pieces;

    void write() const {
        for (const Piece& piece : pieces) std::memcpy(piece.to, piece.bytes, piece.size);
    }
};

struct Cluster;

struct Block : BlockMemory {
    Block(BlockMemory memory, Cluster& cluster, u32 rank) : BlockMemory(memory), cluster(cluster), rank(rank) {}

    Warpgroup& warpgroup_of(const Thread& thread) { return warpgroups[thread.read<u32>(slot::warp) / warpgroup_warps]; }
    Warpgroup::Member& member_of(const Thread& thread) {
        return warpgroup_of(thread).members[thread.read<u32>(slot::warp) % warpgroup_warps];
    }

    void arrive_at_named_barrier(u32 number, u32 expected, u32 warp);
    void wake_pollers_of(u32 mbarrier);

    // Lands deliveries, oldest first, until a phase completes. False if there was none to land.
    bool deliver(bool only_awaited);

    // Follows the last thread's exit. Faults if work that needs the block is unfinished.
    void finish();

    Cluster& cluster;
    u32 rank;
    std::vector<Thread> threads;
    u32 live_threads = 0;
    std::array<NamedBarrier, barrier_count> named_barriers;
    std::vector<Warpgroup> warpgroups;
    u32 spare_registers = 0;  // that setmaxnreg has given back, counting one thread of each warp
    std::deque<Delivery> deliveries;
    std::deque<BulkStore> stores;
};

// Every launch has clusters. Unless it asks for more, each is one block.
struct Cluster {
    // Null if the cluster has no such block. Faults if that block has exited.
    Block* block_at(u32 shared_address);

    void arrive(Thread& thread);
    void note_exit(const Thread& thread);
    void note_progress() { stalls = idle_reads = 0; }

    // In nanoseconds. Time here is simulated, so that a kernel's own timeouts do not depend on the host's speed.
    u64 read_clock() { return clock += 32 + idle_reads++ / 1024; }

    Dimensions shape;
    bool is_explicit;
    std::deque<Block> blocks = {};
    u32 live_threads = 0, arrivals = 0, generation = 0;  // of barrier.cluster
    u64 clock = 0;
    u32 stalls = 0;  // how often nothing could run, since a phase last completed or a thread exited
    u64 idle_reads = 0;

private:
    void open_barrier_if_full();
};

}  // namespace standin
