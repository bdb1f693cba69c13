#include "machine/block.h"

namespace standin {

void Block::arrive_at_named_barrier(u32 number, u32 expected, u32 warp) {
    if (number >= barrier_count) fail("barrier number out of range");
    if (expected == 0 || expected % warp_size) fail("barrier count that is not a positive multiple of 32");
    NamedBarrier& barrier = named_barriers[number];
    if (barrier.arrived_warps && barrier.expected != expected) fail("different counts at one barrier");
    if (barrier.arrived_warps >> warp & 1) fail("second arrival of a warp at a barrier that has not opened");
    barrier.expected = expected;
    barrier.arrived_warps |= 1u << warp;
    if (__builtin_popcount(barrier.arrived_warps) * warp_size == expected) barrier = {0, 0, barrier.generation + 1};
}

void Block::wake_pollers_of(u32 mbarrier) {
    for (Thread& thread : threads)
        if (thread.state == Thread::Polling && thread.awaited == mbarrier) thread.state = Thread::Running;
    cluster.note_progress();
}

bool Block::deliver(bool only_awaited) {
    auto first = deliveries.begin();
    for (u32 unawaited = ~0u; only_awaited && first != deliveries.end(); ++first) {
        u32 address = first->barrier.address;
        auto awaits = [&](const Thread& each) { return each.state == Thread::Polling && each.awaited == address; };
        if (address != unawaited && std::any_of(threads.begin(), threads.end(), awaits)) break;
        unawaited = address;
    }
    if (first == deliveries.end()) return false;

    Mbarrier barrier = first->barrier;
    auto next = first;
    try {
        for (bool parity = barrier.parity(); next != deliveries.end() && barrier.parity() == parity;) {
            if (next->barrier.address == barrier.address) next->land(), next = deliveries.erase(next);
            else ++next;
        }
    } catch (const Fault& fault) {
        throw next->issuer->located(fault, next->instruction);
    }
    return true;
}

void Block::finish() {
    auto unfinished = [](const Thread& issuer, const Instruction* instruction, const std::string& what) {
        throw issuer.located({Fault::Other, "a block exits before it has waited for " + what}, instruction);
    };
    for (const Delivery& delivery : deliveries)
        if (delivery.is_bulk) unfinished(*delivery.issuer, delivery.instruction, "the bulk copy into it");
    for (const BulkStore& store : stores) {
        if (!store.chunks.empty()) unfinished(*store.issuer, store.instruction, "the reads of the bulk copy");
        store.write();
    }
    for (u32 first = 0; first < threads.size(); first += warp_size) {
        const Thread& thread = threads[first];
        const Warpgroup& group = warpgroup_of(thread);
        if (!group.in_flight.empty()) unfinished(thread, group.in_flight.front().instruction, "the wgmma");
        if (member_of(thread).registers != group.members[0].registers)
            throw thread.located({Fault::Other, "setmaxnreg by only a part of the warpgroup"});
    }
}

Block* Cluster::block_at(u32 shared_address) {
    u32 rank = shared_address / block_window;
    if (rank >= blocks.size()) return nullptr;
    if (!blocks[rank].live_threads) fail("access to block " + std::to_string(rank) + " of the cluster after its exit");
    return &blocks[rank];
}

void Cluster::arrive(Thread& thread) {
    if (thread.cluster_generation) fail("second barrier.cluster.arrive with no wait between");
    thread.cluster_generation = generation + 1;
    arrivals++;
    open_barrier_if_full();
}

void Cluster::note_exit(const Thread& thread) {
    thread.block->live_threads--;
    live_threads--;
    arrivals -= thread.cluster_generation > generation;
    open_barrier_if_full();
    note_progress();
}

void Cluster::open_barrier_if_full() {
    if (arrivals == live_threads) arrivals = 0, generation++;
}

}  // namespace standin
