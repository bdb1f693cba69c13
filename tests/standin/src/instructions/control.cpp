// Branches, calls and barriers.
#include "instructions/collective.h"
#include "instructions/instructions.h"
#include "instructions/system_calls.h"

namespace standin {
namespace control {

using syntax::Operand;

const std::string& next_name(Decoder& d) {
    const Operand& operand = d.next_operand();
    if (operand.kind != Operand::Name || operand.negated || operand.value) d.fail("Expected a name");
    return operand.name;
}

void jump(Decoder& d, Slot label) {
    d.take(".uni");
    d.emit([=](Thread& t) { t.jump(label); });
}

void brx(Decoder& d) {
    d.expect(".idx");
    d.take(".uni");
    Slot index = d.source(U32);
    JumpTable table = d.builder.jump_table(next_name(d));
    d.emit([=](Thread& t) {
        if (t.read<u32>(index) >= table.size) throw Fault{Fault::Other, "branch index out of range"};
        t.jump(t.kernel->jump_table[table.start + t.read<u32>(index)]);
    });
}

void call(Decoder& d) {
    d.take(".uni");
    if (d.operation.guard) d.fail("A guard is not supported");
    auto next_list = [&] {
        const Operand& list = d.next_operand();
        if (list.kind != Operand::List) d.fail("Expected a list of parameters");
        return list.items;
    };
    std::vector<Operand> results, arguments;
    if (d.has_operand() && d.operation.operands[0].kind == Operand::List) results = next_list();
    std::string callee = next_name(d);
    if (d.has_operand()) arguments = next_list();
    if (!decode_system_call(d, callee, results, arguments)) d.builder.inline_call(callee, results, arguments);
}

void block_barrier(Decoder& d, Thread::State waiting) {
    constexpr u32 barrier_count = 16;
    if (d.take(".cta")) d.require(0, 78);
    d.expect(".sync");
    const Operand& operand = d.next_operand();
    if (operand.kind == Operand::Integer && operand.value >= barrier_count) d.fail("Barrier number out of range");
    Slot number = d.source(operand, U32);
    d.emit([=](Thread& t) {
        if (t.read<u32>(number) >= barrier_count) throw Fault{Fault::Other, "barrier number out of range"};
        t.wait(waiting, t.read<u32>(number));
    });
}

void bar(Decoder& d) {
    if (d.take(".warp")) decode_warp_barrier(d);
    else block_barrier(d, Thread::AtAlignedBarrier);
}

void barrier(Decoder& d) { block_barrier(d, d.take(".aligned") ? Thread::AtAlignedBarrier : Thread::AtBarrier); }

}  // namespace control

const Definitions control_instructions = {
    {"bra", [](Decoder& d) { control::jump(d, d.builder.label(control::next_name(d))); }},
    {"ret", [](Decoder& d) { control::jump(d, d.builder.return_label()); }},
    {"exit", [](Decoder& d) { d.emit([](Thread& t) { t.state = Thread::Exited; }); }},
    {"trap", [](Decoder& d) { d.emit([](Thread&) { throw Fault{Fault::Other, "trap"}; }); }},
    {"brx", control::brx},
    {"call", control::call},
    {"bar", control::bar},
    {"barrier", control::barrier},
};

}  // namespace standin
