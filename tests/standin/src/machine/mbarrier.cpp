#include "machine/mbarrier.h"

#include "machine/block.h"

namespace standin {
namespace {

constexpr u32 max_mbarrier_count = (1 << 20) - 1;
constexpr u64 initialised_mark = 2;  // neither garbage, nor zeros, nor ones

void check_count(u64 count) {
    if (count < 1 || count > max_mbarrier_count) fail("mbarrier count " + std::to_string(count) + " out of range");
}

}  // namespace

Mbarrier::Mbarrier(Thread& thread, Space space, u64 at) {
    if (space == Space::Generic && space_of(at) != Space::Shared)
        throw Fault{Fault::InvalidAddressSpace, "mbarrier outside shared memory"};
    storage = thread.access(space, at, sizeof(State), Access::Read);
    address = at - (space == Space::Generic ? window_base(Space::Shared) : 0);
    block = thread.block->cluster.block_at(address);
}

Mbarrier::State Mbarrier::load() const {
    State state;
    std::memcpy(&state, storage, sizeof state);
    if (state.mark != initialised_mark) fail("use of an mbarrier that is not initialised");
    return state;
}

void Mbarrier::store(State state) {
    if (state.pending == 0 && state.bytes == 0) {
        state.pending = state.expected;
        state.parity ^= 1;
        block->wake_pollers_of(address);
    }
    std::memcpy(storage, &state, sizeof state);
}

void Mbarrier::initialise(u32 count) {
    check_count(count);
    store({count, count, 0, 0, initialised_mark});
}

void Mbarrier::invalidate() {
    check_initialised();
    std::memset(storage, garbage_byte, sizeof(State));
}

u64 Mbarrier::arrive(u32 count, bool drops) {
    check_count(count);
    State state = load();
    if (count > state.pending) fail("more arrivals than the phase expects at an " + describe());
    u64 token = u64(state.pending) << 1 | state.parity;
    state.pending -= count;
    if (drops) state.expected -= count;
    store(state);
    return token;
}

void Mbarrier::expect_arrival() {
    State state = load();
    check_count(state.pending + 1);
    state.pending++;
    store(state);
}

void Mbarrier::add_bytes(s64 count) {
    State state = load();
    if (std::abs(state.bytes + count) > max_mbarrier_count) fail("mbarrier byte count out of range");
    state.bytes += count;
    store(state);
}

std::string Mbarrier::describe() const {
    State state = load();
    return "mbarrier at shared byte " + std::to_string(address % block_window) + ", whose phase of parity " +
           std::to_string(state.parity) + " lacks " + std::to_string(state.pending) + " of " +
           std::to_string(state.expected) + " arrivals and " + std::to_string(state.bytes) + " bytes";
}

}  // namespace standin
