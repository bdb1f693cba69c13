// Threads are as far from lockstep as they can be. Each block of a cluster runs alone for as long as it can, within it
// each warp, and within that each thread, in a shuffled order, so that code which lacks a barrier computes the wrong
// answer. Asynchronous work finishes only when nothing else in the block can run.
#include "machine/scheduler.h"

#include <algorithm>
#include <numeric>

#include "machine/block.h"
#include "machine/warp.h"

namespace standin {
namespace {

// A thread gives way after this many instructions, so one that spins cannot starve the rest of its block.
constexpr int time_slice = 1 << 20;

// A warp gives way after its lanes have this often yielded to each other, or met in a collective.
constexpr int yields_per_turn = 64, rounds_per_turn = 1 << 12;

// While only failed polls of mbarriers are left, the clock leaps this many times, each three times as far, to days.
constexpr u32 clock_leaps = 24;

// A loop that counts its failed polls then gets this many more, before it is taken for a deadlock.
constexpr u32 max_lone_polls = 1 << 26;

// The same on every run, so that a failure repeats.
std::vector<u32> shuffled_order(u32 count) {
    std::vector<u32> order(count);
    std::iota(order.begin(), order.end(), 0);
    u64 state = 0;
    for (u32 left = count; left > 1; left--) {
        state = state * 6364136223846793005 + 1442695040888963407;
        std::swap(order[left - 1], order[(state >> 33) % (left - 1)]);
    }
    return order;
}

void set_triple(u64* registers, Slot first, Dimensions values) {
    std::copy(values.begin(), values.end(), registers + first);
}

void set_lane(u64* registers, u32 lane) {
    u32 own = 1u << lane, below = own - 1;
    const u32 masks[] = {own, below, below | own, ~(below | own), ~below};
    std::copy(std::begin(masks), std::end(masks), registers + slot::lane_masks);
    registers[slot::lane] = lane;
}

Dimensions position_in(Dimensions extent, u32 index) {
    return {index % extent[0], index / extent[0] % extent[1], index / extent[0] / extent[1]};
}

void run_thread(Thread& thread) try {
    const u64* registers = thread.registers;
    for (int budget = time_slice; budget && thread.state == Thread::Running; budget--) {
        const Instruction& instruction = *thread.next++;
        if (from_bits<bool>(registers[instruction.guard.predicate]) == instruction.guard.runs_when)
            instruction.action(thread);
    }
    if (thread.state == Thread::Exited) thread.block->cluster.note_exit(thread);
} catch (const Fault& fault) {
    throw thread.located(fault);
}

// The storage of one block, which serves the same rank in each cluster of the grid in turn.
class BlockRunner {
public:
    BlockRunner(const Kernel& kernel, const Launch& launch, Block& block)
        : kernel(kernel),
          launch(launch),
          block(block),
          threads(block.threads = std::vector<Thread>(volume(launch.block))),
          warp_order(shuffled_order(align_up(threads.size(), warp_size) / warp_size)),
          lane_order(shuffled_order(std::min<u32>(threads.size(), warp_size))),
          registers(threads.size() * kernel.registers.size()),
          local(threads.size() * kernel.local_bytes),
          shared(launch.dynamic_shared_bytes ? kernel.dynamic_shared_start + launch.dynamic_shared_bytes
                                             : kernel.shared_bytes) {
        block.shared = {shared.data(), block.rank * block_window, shared.size()};
        if (kernel.uses_async_proxy) block.proxy.emplace(shared.size());
    }

    void start(Dimensions block_index) {
        std::fill(shared.begin(), shared.end(), garbage_byte);
        std::fill(local.begin(), local.end(), garbage_byte);
        for (u32 i = 0; i < threads.size(); i++) {
            u64* own = &registers[i * kernel.registers.size()];
            std::copy(kernel.registers.begin(), kernel.registers.end(), own);
            for (Slot address : kernel.shared_addresses) own[address] += block.shared.address;
            set_lane(own, i % warp_size);
            own[slot::warp] = i / warp_size;
            own[slot::dynamic_shared_size] = launch.dynamic_shared_bytes;
            set_triple(own, slot::thread_index, position_in(launch.block, i));
            set_triple(own, slot::block_size, launch.block);
            set_triple(own, slot::block_index, block_index);
            set_triple(own, slot::grid_size, launch.grid);
            Region stack{local.data() + i * kernel.local_bytes, 0, kernel.local_bytes};
            threads[i] = {own, kernel.code.data(), Thread::Running, 0, &kernel, &block, &block, stack};
        }
        block.live_threads = threads.size();
        block.named_barriers = {};
        block.spare_registers = 0;
        block.deliveries.clear();
        block.stores.clear();
        block.warpgroups.resize(align_up(warp_order.size(), warpgroup_warps) / warpgroup_warps);
        for (Warpgroup& group : block.warpgroups) {
            group.retired = 0;
            group.members.fill({0, 0, 0, false, kernel.register_limit});
        }
        if (block.proxy) block.proxy->reset();
    }

    // False if nothing in the block could run.
    bool run() {
        bool ran = false, spins = false;
        while (block.live_threads && !spins) {
            ran |= any_thread(Thread::Running);
            for (u32 index : warp_order) spins |= run_warp(warp_at(index));
            if (!block.live_threads) block.finish();
            else if (!unblock() && !spins) break;
        }
        // A thread that spins on a flag may be waiting for one of these.
        if (spins && block.live_threads) block.deliver(false), resume_late_waiters(), wake_pollers();
        return ran;
    }

    void wake_pollers() {
        for (Thread& thread : threads)
            if (thread.state == Thread::Polling) thread.state = Thread::Running;
    }

    // Finds a thread whose failed polls change its registers, and lets it poll on alone. False if there is none.
    bool run_counting_poller(u32& polls_left) {
        for (u32 i = 0; i < threads.size() && polls_left; i++) {
            Thread& thread = threads[i];
            if (thread.state != Thread::Polling) continue;
            std::vector<u64> before(thread.registers, thread.registers + kernel.registers.size());
            auto polls = [&] { return thread.state == Thread::Polling || thread.state == Thread::Yielded; };
            for (u32 count = 1; polls() && polls_left && block.cluster.stalls; count++, polls_left--) {
                thread.state = Thread::Running;
                run_thread(thread);
                if (count == 2 && std::equal(before.begin(), before.end(), thread.registers)) break;
            }
            if (!block.live_threads) block.finish();
            if (thread.state == Thread::Polling && block.cluster.stalls) continue;
            // The rest of its warp may have to meet it inside the loop.
            Warp warp = warp_at(i / warp_size);
            for (u32 lane = 0; lane < warp.size; lane++)
                if (warp.threads[lane].state == Thread::Polling) warp.threads[lane].state = Thread::Running;
            polls_left -= std::min(polls_left, 1024u);
            return true;
        }
        return false;
    }

    // Where each warp stands, leaving out those that stand with the warp before.
    std::string describe_waits() {
        std::string text;
        int last_line = 0;
        for (u32 index = 0; index < warp_order.size(); index++) {
            Warp warp = warp_at(index);
            Thread* waiter = std::max_element(warp.threads, warp.threads + warp.size, [](auto& a, auto& b) {
                return interest_of(a) < interest_of(b);
            });
            if (waiter->state == Thread::Exited || waiter->line() == last_line) continue;
            last_line = waiter->line();
            text += "; " + waiter->located({Fault::Other, describe_wait(warp, *waiter)}).message;
        }
        return text;
    }

private:
    static int interest_of(const Thread& thread) {
        if (thread.state == Thread::Exited) return 0;
        return thread.state == Thread::Polling ? 3 : thread.state == Thread::AtCollective ? 2 : 1;
    }

    static std::string describe_wait(Warp warp, Thread& waiter) {
        switch (waiter.state) {
        case Thread::AtCollective: return warp.describe_wait(waiter);
        case Thread::Polling: return "a wait for the " + Mbarrier(waiter, Space::Shared, waiter.awaited).describe();
        case Thread::Blocked: return waiter.condition->description;
        default: return "a wait for the block at barrier " + std::to_string(waiter.awaited);
        }
    }

    bool any_thread(Thread::State state) const {
        return std::any_of(threads.begin(), threads.end(), [&](const Thread& each) { return each.state == state; });
    }

    Warp warp_at(u32 index) {
        u32 first = index * warp_size;
        return {&threads[first], std::min<u32>(warp_size, threads.size() - first)};
    }

    // False if every lane waits for something outside the warp.
    bool run_warp(Warp warp) {
        for (int round = 0, patience = yields_per_turn; round < rounds_per_turn && patience; round++) {
            bool yielded = false;
            for (u32 lane : lane_order) {
                if (lane >= warp.size) continue;
                Thread& thread = warp.threads[lane];
                if (thread.state == Thread::Running) run_thread(thread);
                if (thread.state == Thread::Running) patience = 1;  // it used up a whole time slice
                if (thread.state == Thread::Yielded) thread.state = Thread::Running;
                yielded |= thread.state == Thread::Running;
            }
            if (!warp.complete_collectives() && !yielded) return false;
            patience -= yielded;
        }
        return true;
    }

    // Takes the first step that lets a thread go on. The waits for wgmma and bulk stores end last, so that other
    // threads have every chance to overwrite what those still read.
    bool unblock() {
        return open_barrier() || resume_prompt_waiters() || any_thread(Thread::Running) || block.deliver(true) ||
               resume_late_waiters();
    }

    static bool may_resume(const Thread& thread, bool late) {
        return thread.state == Thread::Blocked && thread.condition->is_late == late && thread.condition->holds(thread);
    }

    bool resume_prompt_waiters() {
        bool resumed = false;
        for (Thread& thread : threads)
            if (may_resume(thread, false)) thread.state = Thread::Running, resumed = true;
        return resumed;
    }

    // Resumes one warp. Warps take turns, so that none is starved.
    bool resume_late_waiters() {
        for (u32 tries = 0; tries < warp_order.size(); tries++) {
            Warp warp = warp_at(warp_order[late_turn++ % warp_order.size()]);
            bool resumed = false;
            for (u32 lane = 0; lane < warp.size; lane++)
                if (may_resume(warp.threads[lane], true)) warp.threads[lane].state = Thread::Running, resumed = true;
            if (resumed) return true;
        }
        return false;
    }

    // Opens a barrier that has no count, if every thread that is left waits at one.
    bool open_barrier() {
        const Thread* waiting = nullptr;
        for (const Thread& thread : threads) {
            if (thread.state == Thread::AtBarrier || thread.state == Thread::AtAlignedBarrier) waiting = &thread;
            else if (thread.state != Thread::Exited) return false;
        }
        release_block(*waiting);
        return true;
    }

    void release_block(const Thread& sample) {
        auto stuck = [&](const char* why) { throw sample.located({Fault::Other, why}); };
        bool aligned = false, same_instruction = true;
        for (const Thread& thread : threads) {
            aligned |= thread.state == Thread::AtAlignedBarrier;
            same_instruction &= thread.next == sample.next && thread.state != Thread::Exited;
            if (thread.state == Thread::Exited) continue;
            if (thread.awaited != sample.awaited) stuck("deadlock between different barriers");
        }
        // The ISA leaves this undefined. A GPU may well carry on, which is why a test must not.
        if (aligned && !same_instruction) stuck("aligned barrier that not every thread of the block executes");
        for (Thread& thread : threads)
            if (thread.state != Thread::Exited) thread.state = Thread::Running, thread.synchronise();
    }

    const Kernel& kernel;
    const Launch& launch;
    Block& block;
    std::vector<Thread>& threads;
    std::vector<u32> warp_order, lane_order;
    std::vector<u64> registers;
    std::vector<u8> local, shared;
    u32 late_turn = 0;
};

class ClusterRunner {
public:
    ClusterRunner(const Kernel& kernel, const Launch& launch, const BlockMemory& memory)
        : cluster{launch.cluster.value_or(Dimensions{1, 1, 1}), launch.cluster.has_value()} {
        for (u32 rank = 0; rank < volume(cluster.shape); rank++)
            runners.emplace_back(kernel, launch, cluster.blocks.emplace_back(memory, cluster, rank));
    }

    const Dimensions& shape() const { return cluster.shape; }

    void run(Dimensions corner) {
        for (u32 rank = 0; rank < runners.size(); rank++) {
            auto [x, y, z] = position_in(cluster.shape, rank);
            runners[rank].start({corner[0] + x, corner[1] + y, corner[2] + z});
            cluster.live_threads += cluster.blocks[rank].live_threads;
        }
        while (cluster.live_threads) {
            bool ran = false;
            for (BlockRunner& runner : runners) ran |= runner.run();
            if (!ran) end_stall();
        }
    }

private:
    // Nothing can run. A thread that polls may still give up, by its clock or by its count.
    void end_stall() {
        for (Block& block : cluster.blocks)
            if (block.live_threads && block.deliver(false)) return;
        if (cluster.stalls < clock_leaps) {
            leap = cluster.stalls++ ? 3 * leap : 3000;
            cluster.clock += leap;
            polls_left = max_lone_polls;
            for (BlockRunner& runner : runners) runner.wake_pollers();
            return;
        }
        for (BlockRunner& runner : runners)
            if (runner.run_counting_poller(polls_left)) return;
        std::string waits;
        for (BlockRunner& runner : runners) waits += runner.describe_waits();
        fail("deadlock: " + waits.substr(2));
    }

    Cluster cluster;
    std::deque<BlockRunner> runners;
    u64 leap = 0;
    u32 polls_left = 0;
};

}  // namespace

void run_grid(const Kernel& kernel, Launch& launch, GlobalView global, Region constants, Output& output) {
    Region parameters{launch.parameters.data(), 0, launch.parameters.size()};
    ReadOnlyLoads read_only_loads;
    ClusterRunner runner(kernel, launch, {std::move(global), {}, constants, parameters, output, read_only_loads, {}});
    auto [nx, ny, nz] = runner.shape();
    for (u32 z = 0; z < launch.grid[2]; z += nz)
        for (u32 y = 0; y < launch.grid[1]; y += ny)
            for (u32 x = 0; x < launch.grid[0]; x += nx) runner.run({x, y, z});
}

}  // namespace standin
