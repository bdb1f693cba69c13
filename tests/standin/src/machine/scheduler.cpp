// Threads are as far from lockstep as they can be: each runs alone until it waits or exits, in a shuffled
// order, so that code which lacks a barrier computes the wrong answer.
#include "machine/scheduler.h"

#include <algorithm>
#include <numeric>

namespace standin {
namespace {

// A thread gives way after this many instructions, so one that spins cannot starve the rest of its block.
constexpr int time_slice = 1 << 20;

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

std::string describe_triple(const Thread& thread, Slot first) {
    auto axis = [&](int i) { return std::to_string(thread.registers[first + i]); };
    return "(" + axis(0) + "," + axis(1) + "," + axis(2) + ")";
}

Fault located(Fault fault, const Thread& thread) {
    fault.message += " in " + thread.kernel->name + ", line " + std::to_string(thread.next[-1].line) +
                     ", block " + describe_triple(thread, slot::block_index) + ", thread " +
                     describe_triple(thread, slot::thread_index);
    return fault;
}

void run_thread(Thread& thread) try {
    const u64* registers = thread.registers;
    for (int budget = time_slice; budget && thread.state == Thread::Running; budget--) {
        const Instruction& instruction = *thread.next++;
        if (from_bits<bool>(registers[instruction.guard.predicate]) == instruction.guard.runs_when)
            instruction.action(thread);
    }
} catch (const Fault& fault) {
    throw located(fault, thread);
}

// The storage of one block, which serves each block of the grid in turn.
class BlockRunner {
public:
    BlockRunner(const Kernel& kernel, Launch& launch, GlobalView global, Region constants)
        : kernel(kernel),
          launch(launch),
          threads(volume(launch.block)),
          order(shuffled_order(threads.size())),
          registers(threads.size() * kernel.registers.size()),
          local(threads.size() * kernel.local_bytes),
          shared(launch.dynamic_shared_bytes ? kernel.dynamic_shared_start + launch.dynamic_shared_bytes
                                             : kernel.shared_bytes),
          memory{std::move(global), region_of(shared), constants, region_of(launch.parameters)} {}

    void run(Dimensions block_index) {
        start(block_index);
        do {
            for (u32 index : order) run_thread(threads[index]);
        } while (wake_threads());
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
            own[slot::lane] = i % warp_size;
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

    // Ends the waits that are over. False once every thread has exited.
    bool wake_threads() {
        const Thread* waiting = nullptr;
        bool running = false;
        for (u32 i = 0; i < threads.size(); i++) {
            if (threads[i].state == Thread::AtWarpBarrier) try_release_warp(i - i % warp_size, threads[i].awaited);
            if (threads[i].state == Thread::Running) running = true;
            else if (threads[i].state != Thread::Exited) waiting = &threads[i];
        }
        if (!running && waiting) release_block(*waiting);
        return running || waiting;
    }

    void try_release_warp(u32 first, u32 mask) {
        std::vector<Thread*> members;
        for (u32 lane = 0; lane < warp_size && first + lane < threads.size(); lane++) {
            Thread& thread = threads[first + lane];
            if (!(mask >> lane & 1) || thread.state == Thread::Exited) continue;
            if (thread.state != Thread::AtWarpBarrier || thread.awaited != mask) return;
            members.push_back(&thread);
        }
        for (Thread* thread : members) thread->state = Thread::Running;
    }

    // Nothing can run, so either all that are left wait at one barrier or the block is stuck for good.
    void release_block(const Thread& sample) {
        auto stuck = [&](const char* why) { throw located({Fault::Other, why}, sample); };
        bool aligned = false, same_instruction = true;
        for (const Thread& thread : threads) {
            aligned |= thread.state == Thread::AtAlignedBarrier;
            same_instruction &= thread.next == sample.next && thread.state != Thread::Exited;
            if (thread.state == Thread::Exited) continue;
            if (thread.state == Thread::AtWarpBarrier || thread.awaited != sample.awaited)
                stuck("deadlock between different barriers");
        }
        // The ISA leaves this undefined. A GPU may well carry on, which is why a test must not.
        if (aligned && !same_instruction) stuck("aligned barrier that not every thread of the block executes");
        for (Thread& thread : threads)
            if (thread.state != Thread::Exited) thread.state = Thread::Running;
    }

    const Kernel& kernel;
    const Launch& launch;
    std::vector<Thread> threads;
    std::vector<u32> order;
    std::vector<u64> registers;
    std::vector<u8> local, shared;
    BlockMemory memory;
};

}  // namespace

void run_grid(const Kernel& kernel, Launch& launch, GlobalView global, Region constants) {
    BlockRunner runner(kernel, launch, std::move(global), constants);
    for (u32 z = 0; z < launch.grid[2]; z++)
        for (u32 y = 0; y < launch.grid[1]; y++)
            for (u32 x = 0; x < launch.grid[0]; x++) runner.run({x, y, z});
}

}  // namespace standin
