#include "machine/warp.h"

#include <cstdio>

namespace standin {

u32 Warp::live_lanes() const {
    u32 mask = 0;
    for (u32 lane = 0; lane < size; lane++) mask |= u32(threads[lane].state != Thread::Exited) << lane;
    return mask;
}

u32 Warp::arrived_lanes(const Thread& waiter) const {
    const Collective& wanted = *waiter.collective;
    u32 mask = 0;
    for (u32 lane = 0; lane < size; lane++) {
        const Thread& other = threads[lane];
        if (other.state != Thread::AtCollective || other.awaited != waiter.awaited) continue;
        bool same = wanted.gathering == Collective::Masked ? other.collective->perform == wanted.perform
                                                           : other.collective == &wanted;
        mask |= u32(same) << lane;
    }
    return mask;
}

bool Warp::complete_collectives() const {
    bool completed = false;
    u32 seen = 0;
    for (u32 lane = 0; lane < size; lane++) {
        const Thread& waiter = threads[lane];
        if (waiter.state != Thread::AtCollective || seen >> lane & 1) continue;
        const Collective& collective = *waiter.collective;
        u32 arrived = arrived_lanes(waiter);
        seen |= arrived;
        if (collective.gathering != Collective::Present && arrived != (waiter.awaited & live_lanes())) continue;
        if (collective.gathering == Collective::Aligned && arrived != all_lanes)
            throw waiter.located({Fault::Other, std::string(collective.name) + " without all 32 lanes of the warp"});

        Lanes lanes{};
        for (u32 i = 0; i < size; i++)
            if (arrived >> i & 1) lanes[i] = &threads[i], threads[i].state = Thread::Running;
        try {
            collective.perform(lanes);
        } catch (const Fault& fault) {
            throw waiter.located(fault);
        }
        completed = true;
    }
    return completed;
}

std::string Warp::describe_wait(const Thread& waiter) const {
    char text[128];
    std::snprintf(text, sizeof text, "%s with mask 0x%08x waits for live lanes 0x%08x that never arrive",
                  waiter.collective->name, waiter.awaited, waiter.awaited & live_lanes() & ~arrived_lanes(waiter));
    return text;
}

}  // namespace standin
