// The instructions that work on an mbarrier.
#include "instructions/instructions.h"
#include "machine/block.h"

namespace standin {
namespace mbarriers {

enum class Reach { OwnBlock, Cluster };

struct Place {
    Address address;
    Reach reach;

    Mbarrier find(Thread& t) const {
        Mbarrier barrier(t, address.space, address.value(t));
        if (reach == Reach::OwnBlock && barrier.block != t.block) fail("illegal operation on another block's mbarrier");
        return barrier;
    }
};

Place next_place(Decoder& d, Reach reach) {
    Space space = d.take_space();
    if (space == Space::Cluster) d.require(90, 80);
    if (space != Space::Generic && space != Space::Shared && (space != Space::Cluster || reach != Reach::Cluster))
        d.fail("The " + name_of(space) + " space is not allowed");
    return {d.address(space, Access::Write), reach};
}

// All memory here is coherent, so the ordering is checked and then dropped.
void take_ordering(Decoder& d, std::string_view usual) {
    bool has_order = d.take(usual);
    if (!has_order && d.take(".relaxed")) d.require(90, 80), has_order = true;
    std::optional<int> scope = d.take_one_of({".cta", ".cluster"});
    if (has_order || scope) d.require(scope == 1 ? 90 : 80, 80);
    if (has_order != scope.has_value()) d.fail("An ordering and a scope must come together");
}

void initialise(Decoder& d) {
    Place place = next_place(d, Reach::OwnBlock);
    d.emit([=, count = d.source(U32)](Thread& t) { place.find(t).initialise(t.read<u32>(count)); });
}

void invalidate(Decoder& d) {
    d.emit([place = next_place(d, Reach::OwnBlock)](Thread& t) { place.find(t).invalidate(); });
}

void count_bytes(Decoder& d, void (Mbarrier::*change)(u32)) {
    d.require(90, 80);
    take_ordering(d, ".relaxed");
    Place place = next_place(d, Reach::Cluster);
    d.emit([=, count = d.source(U32)](Thread& t) { (place.find(t).*change)(t.read<u32>(count)); });
}

void arrive(Decoder& d, bool drops) {
    bool expects = d.take(".expect_tx"), must_not_complete = !expects && d.take(".noComplete");
    if (expects) d.require(90, 80);
    take_ordering(d, ".release");
    Slot token = d.destination(B64);
    if (token == slot::sink) d.require(80, 71);
    Place place = next_place(d, token == slot::sink && !must_not_complete ? Reach::Cluster : Reach::OwnBlock);
    bool has_count = must_not_complete || (!expects && d.has_operand());
    if (has_count && !must_not_complete) d.require(90, 78);
    Slot bytes = expects ? d.source(U32) : d.builder.constant(0);
    Slot count = has_count ? d.source(U32) : d.builder.constant(1);
    d.emit([=](Thread& t) {
        Mbarrier barrier = place.find(t);
        if (expects) barrier.expect_bytes(t.read<u32>(bytes));
        u64 state = barrier.arrive(t.read<u32>(count), drops);
        if (must_not_complete && barrier.parity() != Mbarrier::parity_of(state))
            fail("mbarrier.arrive.noComplete that completes the phase");
        t.write(token, state);
    });
}

// After a failure the thread sleeps until the phase completes, or until nothing else can run.
void poll(Decoder& d, bool may_suspend) {
    bool by_parity = d.take(".parity");
    if (by_parity) d.require(80, 71);
    if (may_suspend) d.require(90, 78);
    take_ordering(d, ".acquire");
    Slot is_complete = d.destination(Pred);
    Place place = next_place(d, Reach::OwnBlock);
    Slot phase = d.source(by_parity ? U32 : B64);
    if (may_suspend && d.has_operand()) d.source(U32);  // a hint of how long to wait
    d.emit([=](Thread& t) {
        if (by_parity && t.read<u32>(phase) > 1) fail("mbarrier parity that is neither 0 nor 1");
        Mbarrier barrier = place.find(t);
        bool complete = barrier.parity() != Mbarrier::parity_of(t.read<u64>(phase));
        t.write(is_complete, complete);
        if (complete) t.synchronise();
        else t.wait(Thread::Polling, barrier.address);
    });
}

void mbarrier(Decoder& d) {
    d.require(80, 70);
    d.take_type(B64);
    if (d.take(".init")) initialise(d);
    else if (d.take(".inval")) invalidate(d);
    else if (auto drops = d.take_one_of({".arrive", ".arrive_drop"})) arrive(d, *drops);
    else if (d.take(".expect_tx")) count_bytes(d, &Mbarrier::expect_bytes);
    else if (d.take(".complete_tx")) count_bytes(d, &Mbarrier::complete_bytes);
    else if (d.take(".pending_count")) d.compute([](u64 token) { return Mbarrier::pending_count_of(token); });
    else poll(d, d.expect_one_of({".test_wait", ".try_wait"}));
}

}  // namespace mbarriers

const Definitions mbarrier_instructions = {
    {"mbarrier", mbarriers::mbarrier},
};

}  // namespace standin
