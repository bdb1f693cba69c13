// An mbarrier: a barrier in shared memory that counts arrivals and bytes, phase after phase.
#pragma once

#include "machine/thread.h"

namespace standin {

// A handle. The state lives in the barrier's own eight bytes, so a stray write destroys it.
class Mbarrier {
public:
    // `space` says whether the address may lie in another block of the cluster.
    Mbarrier(Thread& thread, Space space, u64 address);

    void initialise(u32 count);
    void invalidate();
    void check_initialised() const { load(); }

    // Gives the token with which a thread waits for this phase. With `drops`, later phases expect `count` fewer.
    u64 arrive(u32 count, bool drops = false);
    void expect_arrival();
    void expect_bytes(u32 count) { add_bytes(count); }
    void complete_bytes(u32 count) { add_bytes(-s64(count)); }

    // Of the phase that is not yet complete.
    bool parity() const { return load().parity; }
    static bool parity_of(u64 token) { return token & 1; }
    static u32 pending_count_of(u64 token) { return token >> 1; }

    // What the phase still waits for.
    std::string describe() const;

    Block* block;
    u32 address;

private:
    struct State {
        u64 pending : 20, expected : 20;
        s64 bytes : 21;
        u64 parity : 1, mark : 2;
    };

    State load() const;
    void store(State state);
    void add_bytes(s64 count);

    u8* storage;
};

}  // namespace standin
