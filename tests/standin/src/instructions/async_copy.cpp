// cp.async: copies from global to shared memory that finish only when the thread waits for them.
#include <algorithm>

#include "instructions/instructions.h"

namespace standin {
namespace async_copy {

using syntax::Operand;

u64 next_integer(Decoder& d) {
    const Operand& operand = d.next_operand();
    if (operand.kind != Operand::Integer) d.fail("Expected an integer constant");
    return operand.value;
}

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
    const auto& spelling = d.operation.modifiers;
    auto global = std::find(spelling.begin(), spelling.end(), ".global");
    bool shared_is_first = std::any_of(spelling.begin(), global, [](auto& word) { return word.find(".shared") == 0; });
    if (!d.take(".global") || d.take_space() != Space::Shared || !shared_is_first)
        d.fail("The spaces must be .shared.global");
    d.take_prefetch_size();
    Address to = d.address(Space::Shared, Access::Write), from = d.address(Space::Global, Access::Read);
    u64 size = next_integer(d);
    if (size != 16 && (only_16 || (size != 4 && size != 8))) d.fail("Illegal copy size");
    d.emit([to, from, size = u32(size), count = source_size(d, size)](Thread& t) {
        u32 length = t.read<u32>(count);
        if (length > size) throw Fault{Fault::Other, "cp.async with a source size above its copy size"};
        u8* target = t.access(to.space, to.value(t), size, Access::Write);
        const u8* source = length ? t.access(from.space, from.value(t), length, size, Access::Read) : nullptr;
        t.copies.start(target, size, source, length);
    });
}

void cp(Decoder& d) {
    d.require(80, 70);
    d.expect(".async");
    if (d.take(".commit_group")) d.emit([](Thread& t) { t.copies.commit_group(); });
    else if (d.take(".wait_group")) d.emit([spared = next_integer(d)](Thread& t) { t.copies.wait(spared); });
    else if (d.take(".wait_all")) d.emit([](Thread& t) { t.copies.commit_group(), t.copies.wait(0); });
    else start(d);
}

}  // namespace async_copy

const Definitions async_copy_instructions = {
    {"cp", async_copy::cp},
};

}  // namespace standin
