// Threads are as far from lockstep as they can be. Each warp runs alone for as long as it can, and within it
// each thread, both in a shuffled order, so that code which lacks a barrier computes the wrong answer.
#include "machine/scheduler.h"

#include <algorithm>
#include <numeric>

#include "machine/warp.h"

namespace standin {
namespace {

// A thread gives way after this many instructions, so one that spins cannot starve the rest of its block.
constexpr int time_slice = 1 << 20;

// A warp gives way after its lanes have this often yielded to each other, or met in a collective.
constexpr int yields_per_turn = 64, rounds_per_turn = 1 << 12;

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

void run_thread(Thread& thread) try {
    const u64* registers = thread.registers;
    for (int budget = time_slice; budget && thread.state == Thread::Running; budget--) {
        const Instruction& instruction = *thread.next++;
        if (from_bits<bool>(registers[instruction.guard.predicate]) == instruction.guard.runs_when)
            instruction.action(thread);
    }
} catch (const Fault& fault) {
    throw thread.located(fault);
}

// The storage of one block, which serves each block of the grid in turn.
class BlockRunner {
public:
    BlockRunner(const Kernel& kernel, Launch& launch, GlobalView global, Region constants, Output& output)
        : kernel(kernel),
          launch(launch),
          threads(volume(launch.block)),
          warp_order(shuffled_order(align_up(threads.size(), warp_size) / warp_size)),
          lane_order(shuffled_order(std::min<u32>(threads.size(), warp_size))),
          registers(threads.size() * kernel.registers.size()),
          local(threads.size() * kernel.local_bytes),
          shared(launch.dynamic_shared_bytes ? kernel.dynamic_shared_start + launch.dynamic_shared_bytes
                                             : kernel.shared_bytes),
          memory{std::move(global), region_of(shared), constants, region_of(launch.parameters), output} {}

    void run(Dimensions block_index) {
        start(block_index);
        bool running;
        do {
            running = false;
            for (u32 index : warp_order) running |= run_warp(warp_at(index));
        } while (running || open_barrier());
    }

private:
    static Region region_of(std::vector<u8>& bytes) { return {bytes.data(), 0, bytes.size()}; }

    void start(Dimensions block_index) {
        std::fill(shared.begin(), shared.end(), garbage_byte);
        std::fill(local.begin(), local.end(), garbage_byte);
        auto [nx, ny, nz] = launch.block;
        for (u32 i = 0; i < threads.size(); i++) {
            u64* own = &registers[i * kernel.registers.size()];
            std::copy(kernel.registers.begin(), kernel.registers.end(), own);
            set_lane(own, i % warp_size);
            own[slot::warp] = i / warp_size;
            own[slot::dynamic_shared_size] = launch.dynamic_shared_bytes;
            set_triple(own, slot::thread_index, {i % nx, i / nx % ny, i / nx / ny});
            set_triple(own, slot::block_size, launch.block);
            set_triple(own, slot::block_index, block_index);
            set_triple(own, slot::grid_size, launch.grid);
            Region stack{local.data() + i * kernel.local_bytes, 0, kernel.local_bytes};
            threads[i] = {own, kernel.code.data(), Thread::Running, 0, &kernel, &memory, stack};
        }
    }

    Warp warp_at(u32 index) {
        u32 first = index * warp_size;
        return {&threads[first], std::min<u32>(warp_size, threads.size() - first)};
    }

    // False if no lane can go on until the block's barrier opens.
    bool run_warp(Warp warp) {
        for (int round = 0, patience = yields_per_turn; round < rounds_per_turn && patience; round++) {
            bool yielded = false;
            for (u32 lane : lane_order) {
                if (lane >= warp.size) continue;
                Thread& thread = warp.threads[lane];
                run_thread(thread);
                if (thread.state == Thread::Running) patience = 1;  // it used up a whole time slice
                if (thread.state == Thread::Yielded) thread.state = Thread::Running;
                yielded |= thread.state == Thread::Running;
            }
            if (!warp.complete_collectives() && !yielded) return false;
            patience -= yielded;
        }
        return true;
    }

    // Nothing can run, so either all that are left wait at one barrier or the block is stuck for good.
    // False once every thread has exited.
    bool open_barrier() {
        const Thread* waiting = nullptr;
        for (u32 i = 0; i < threads.size(); i++) {
            const Thread& thread = threads[i];
            if (thread.state == Thread::AtCollective)
                throw thread.located({Fault::Other, "deadlock: " + warp_at(i / warp_size).describe_wait(thread)});
            if (thread.state != Thread::Exited) waiting = &thread;
        }
        if (waiting) release_block(*waiting);
        return waiting;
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
            if (thread.state != Thread::Exited) thread.state = Thread::Running;
    }

    const Kernel& kernel;
    const Launch& launch;
    std::vector<Thread> threads;
    std::vector<u32> warp_order, lane_order;
    std::vector<u64> registers;
    std::vector<u8> local, shared;
    BlockMemory memory;
};

}  // namespace

void run_grid(const Kernel& kernel, Launch& launch, GlobalView global, Region constants, Output& output) {
    BlockRunner runner(kernel, launch, std::move(global), constants, output);
    for (u32 z = 0; z < launch.grid[2]; z++)
        for (u32 y = 0; y < launch.grid[1]; y++)
            for (u32 x = 0; x < launch.grid[0]; x++) runner.run({x, y, z});
}

}  // namespace standin
