// Branches and calls.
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

}  // namespace control

const Definitions control_instructions = {
    {"bra", [](Decoder& d) { control::jump(d, d.builder.label(control::next_name(d))); }},
    {"ret", [](Decoder& d) { control::jump(d, d.builder.return_label()); }},
    {"exit", [](Decoder& d) { d.emit([](Thread& t) { t.state = Thread::Exited; }); }},
    // With no debugger attached, a GPU takes it as a trap.
    {"brkpt", [](Decoder& d) { d.emit([](Thread&) { throw Fault{Fault::Other, "brkpt"}; }); }},
    {"trap", [](Decoder& d) { d.emit([](Thread&) { throw Fault{Fault::Other, "trap"}; }); }},
    {"brx", control::brx},
    {"call", control::call},
};

}  // namespace standin
