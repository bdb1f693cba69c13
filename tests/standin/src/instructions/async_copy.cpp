// cp.async: copies from global to shared memory that finish only when the thread waits for them.
#include "instructions/instructions.h"
#include "machine/block.h"

namespace standin {
namespace async_copy {

using syntax::Operand;

// The optional last operand is a count of bytes, or a predicate that says to read none.
Slot source_size(Decoder& d, u32 size) {
    if (!d.has_operand()) return d.builder.constant(size);
    const Operand& operand = d.next_operand();
    if (operand.kind == Operand::Integer && operand.value > size) d.fail("The source size exceeds the copy size");
    if (operand.kind != Operand::Name || d.builder.symbol(operand.name).declaration->type != Pred)
        return d.source(operand, U32);
    d.require(80, 75);
    Slot ignore = d.source(operand, Pred), count = d.builder.temporary();
    d.emit([=](Thread& t) { t.write(count, t.read<bool>(ignore) ? 0 : size); });
    return count;
}

void start(Decoder& d) {
    bool only_16 = d.expect_one_of({".ca", ".cg"});
    if (d.take_first_space() != Space::Shared || d.take_first_space() != Space::Global)
        d.fail("The spaces must be .shared.global");
    d.take_prefetch_size();
    Address to = d.address(Space::Shared, Access::Write), from = d.address(Space::Global, Access::Read);
    u64 size = d.integer();
    if (size != 16 && (only_16 || (size != 4 && size != 8))) d.fail("Illegal copy size");
    d.emit([to, from, size = u32(size), count = source_size(d, size)](Thread& t) {
        u32 length = t.read<u32>(count);
        if (length > size) throw Fault{Fault::Other, "cp.async with a source size above its copy size"};
        u8* target = t.access(to.space, to.value(t), size, Access::Write);
        const u8* source = length ? t.access(from.space, from.value(t), length, size, Access::Read) : nullptr;
        t.copies.start(target, size, source, length);
    });
}

void wait(Thread& t, u32 spared) { t.copies.land(t, t.copies.started_before(spared)); }

// Arrives at an mbarrier once the thread's copies so far have landed.
void arrive(Decoder& d) {
    d.expect(".arrive");
    bool is_expected = d.take(".noinc");
    Space space = d.take_space();
    if (space != Space::Shared && space != Space::Generic) d.fail("Only shared memory is allowed");
    d.take_type(B64);
    d.emit([=, at = d.address(space, Access::Write)](Thread& t) {
        Mbarrier barrier(t, at.space, at.value(t));
        barrier.check_initialised();
        if (!is_expected) barrier.expect_arrival();
        auto land = [&t, barrier, count = t.copies.started()]() mutable { t.copies.land(t, count), barrier.arrive(1); };
        t.block->deliveries.push_back({barrier, land, &t, t.next - 1, false});
    });
}

void cp(Decoder& d) {
    d.require(80, 70);
    d.expect(".async");
    if (d.take(".bulk")) decode_bulk_copy(d);
    else if (d.take(".mbarrier")) arrive(d);
    else if (d.take(".commit_group")) d.emit([](Thread& t) { t.copies.commit_group(); });
    else if (d.take(".wait_group")) d.emit([spared = d.integer()](Thread& t) { wait(t, spared); });
    else if (d.take(".wait_all")) d.emit([](Thread& t) { t.copies.commit_group(), wait(t, 0); });
    else start(d);
}

}  // namespace async_copy

const Definitions async_copy_instructions = {
    {"cp", async_copy::cp},
};

}  // namespace standin
