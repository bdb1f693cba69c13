// The barriers of a warp, of some warps, of a block and of a cluster.
#include <utility>

#include "instructions/collective.h"
#include "instructions/instructions.h"
#include "machine/block.h"

namespace standin {
namespace barriers {

void emit_synchronisation(Decoder& d) {
    d.emit([](Thread& t) { t.synchronise(); });
}

void whole_block(Decoder& d, Slot number, Thread::State waiting) {
    d.emit([=](Thread& t) {
        if (t.read<u32>(number) >= barrier_count) fail("barrier number out of range");
        t.wait(waiting, t.read<u32>(number));
    });
}

// A waiter's `awaited` holds both the barrier's number and the generation in which it arrived.
u32 ticket(const Block& block, u32 number) { return block.named_barriers[number].generation * barrier_count + number; }

constexpr Condition named_barrier_opens{
    "a wait at a barrier with a count",
    [](const Thread& t) { return ticket(*t.block, t.awaited % barrier_count) != t.awaited; }, false};

template <bool Waits>
void arrive_as_warp(const Lanes& lanes) {
    Thread& first = **std::find_if(lanes.begin(), lanes.end(), [](Thread* thread) { return thread; });
    u32 number = operand_of(first, 0), count = operand_of(first, 1);
    for (Thread* thread : lanes) {
        if (!thread) continue;
        if (u32(operand_of(*thread, 0)) != number || u32(operand_of(*thread, 1)) != count)
            fail("lanes of one warp at different barriers");
        if (Waits) thread->wait_until(named_barrier_opens, ticket(*first.block, number % barrier_count));
    }
    first.block->arrive_at_named_barrier(number, count, first.read<u32>(slot::warp));
}

void block_barrier(Decoder& d, bool is_aligned) {
    if (d.take(".cta")) d.require(0, 78);
    bool waits = d.expect_one_of({".arrive", ".sync"});
    const syntax::Operand& operand = d.next_operand();
    if (operand.kind == operand.Integer && operand.value >= barrier_count) d.fail("Barrier number out of range");
    Slot number = d.source(operand, U32);
    if (waits && !d.has_operand())
        return whole_block(d, number, is_aligned ? Thread::AtAlignedBarrier : Thread::AtBarrier);

    const syntax::Operand& count = d.next_operand();
    if (count.kind == count.Integer && count.value % warp_size) d.fail("The count must be a multiple of 32");
    emit_collective(d, "a barrier with a count", waits ? arrive_as_warp<true> : arrive_as_warp<false>,
                    is_aligned ? Collective::Live : Collective::Masked, {number, d.source(count, U32)}, all_lanes);
    if (waits) emit_synchronisation(d);
}

constexpr Condition cluster_barrier_opens{
    "a wait at the cluster's barrier", [](const Thread& t) { return t.block->cluster.generation >= t.awaited; }, false};

void cluster_barrier(Decoder& d, bool is_aligned) {
    d.require(90, 78);
    bool waits = d.expect_one_of({".arrive", ".wait"});
    if (waits ? d.take(".acquire") : d.take_one_of({".release", ".relaxed"}).has_value()) d.require(90, 80);
    if (is_aligned) emit_collective(d, "barrier.cluster.aligned", [](const Lanes&) {}, Collective::Live, {});
    if (!waits) return d.emit([](Thread& t) { t.block->cluster.arrive(t); });
    d.emit([](Thread& t) {
        if (!t.cluster_generation) fail("barrier.cluster.wait with no arrival before it");
        t.wait_until(cluster_barrier_opens, std::exchange(t.cluster_generation, 0));
    });
    emit_synchronisation(d);
}

void bar(Decoder& d) {
    if (!d.take(".warp")) return block_barrier(d, true);
    d.expect(".sync");
    emit_collective(d, "bar.warp.sync", [](const Lanes&) {}, Collective::Masked, {});
    emit_synchronisation(d);
}

void barrier(Decoder& d) {
    bool is_aligned = d.take(".aligned");
    (d.take(".cluster") ? cluster_barrier : block_barrier)(d, is_aligned);
}

}  // namespace barriers

const Definitions barrier_instructions = {
    {"bar", barriers::bar},
    {"barrier", barriers::barrier},
};

}  // namespace standin
