// Comparison and selection.
#include "instructions/instructions.h"

namespace standin {
namespace comparison {

// Two values stand in exactly one of these relations, and a comparison is a set of them.
enum Relation : u8 { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <class T>
Relation relation(T a, T b) { return a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered; }

constexpr TypeSet Real = Floats | F16 | BF16;
constexpr TypeSet Ordered = Integers | Real;
constexpr TypeSet Comparable = Bits | Ordered;

constexpr struct {
    std::string_view name;
    u8 relations;
    TypeSet types;
} comparisons[] = {
    {".eq", Equal, Comparable},          {".ne", Less | Greater, Comparable},
    {".lt", Less, Ordered},              {".le", Less | Equal, Ordered},
    {".gt", Greater, Ordered},           {".ge", Greater | Equal, Ordered},
    {".lo", Less, Unsigned},             {".ls", Less | Equal, Unsigned},
    {".hi", Greater, Unsigned},          {".hs", Greater | Equal, Unsigned},
    {".equ", Equal | Unordered, Real},   {".neu", Less | Greater | Unordered, Real},
    {".ltu", Less | Unordered, Real},    {".leu", Less | Equal | Unordered, Real},
    {".gtu", Greater | Unordered, Real}, {".geu", Greater | Equal | Unordered, Real},
    {".nan", Unordered, Real},           {".num", Less | Equal | Greater, Real},
};

u8 take_comparison(Decoder& d, Type type) {
    for (const auto& comparison : comparisons)
        if (type & comparison.types && d.take(comparison.name)) return comparison.relations;
    d.fail("A comparison that suits the type is required");
}

// Compares the next two operands into the predicate `to`.
void compare(Decoder& d, Slot to) {
    Type type = d.take_type(Comparable);
    u8 wanted = take_comparison(d, type);
    bool flush = type & (F32 | F16) && d.take(".ftz");
    Slot a = d.source(type), b = d.source(type);
    if (type == BF16) d.require(90, 78);
    if (flush || type & Halves) {
        return d.emit([=, format = format_of(type)](Thread& t) {
            auto value = [&](u64 bits) { return decode_float(format, flush ? flush_subnormal(format, bits) : bits); };
            t.write<bool>(to, wanted & relation(value(t.read<u64>(a)), value(t.read<u64>(b))));
        });
    }
    visit_type<Bits | Integers | Floats>(type, [&](auto zero) {
        using T = decltype(zero);
        d.emit([=](Thread& t) { t.write<bool>(to, wanted & relation(t.read<T>(a), t.read<T>(b))); });
    });
}

// The .and, .or or .xor of a comparison with a further predicate. Without one, `and true`.
struct Combiner {
    enum Kind { And, Or, Xor } kind;
    Slot other;

    bool operator()(const Thread& t, bool a) const {
        bool b = t.read<bool>(other);
        return kind == And ? a && b : kind == Or ? a || b : a != b;
    }
};

Combiner take_combiner(Decoder& d) {
    std::optional<int> kind = d.take_one_of({".and", ".or", ".xor"});
    return kind ? Combiner{Combiner::Kind(*kind), d.source(Pred)} : Combiner{Combiner::And, slot::always};
}

// Each half of a pair has a predicate of its own.
void compare_pairs(Decoder& d, Type element, Slot low, Slot high) {
    Type type = element == F16 ? F16x2 : BF16x2;
    if (element == BF16) d.require(90, 78);
    u8 wanted = take_comparison(d, element);
    bool flush = element == F16 && d.take(".ftz");
    Slot a = d.source(type), b = d.source(type);
    d.emit([=, format = format_of(type), combine = take_combiner(d)](Thread& t) {
        auto value = [&](u64 bits) { return decode_float(format, flush ? flush_subnormal(format, bits) : bits); };
        auto holds = [&](int shift) {
            return combine(t, wanted & relation(value(t.read<u32>(a) >> shift), value(t.read<u32>(b) >> shift)));
        };
        bool first = holds(0), second = holds(16);
        t.write(low, first);
        t.write(high, second);
    });
}

void setp(Decoder& d) {
    const syntax::Operand& target = d.next_operand();
    bool paired = target.kind == syntax::Operand::Pair;
    Slot to = d.destination(paired ? target.items[0] : target, Pred);
    if (!paired && d.operation.operands.size() == 3) return compare(d, to);

    Slot opposite = paired ? d.destination(target.items[1], Pred) : slot::sink;
    if (auto pair = paired ? d.take_one_of({".f16x2", ".bf16x2"}) : std::nullopt)
        return compare_pairs(d, *pair ? BF16 : F16, to, opposite);
    Slot outcome = d.builder.temporary();
    compare(d, outcome);
    d.emit([=, combine = take_combiner(d)](Thread& t) {
        bool first = combine(t, t.read<bool>(outcome)), second = combine(t, !t.read<bool>(outcome));
        t.write(to, first);
        t.write(opposite, second);
    });
}

void set(Decoder& d) {
    Type type = d.take_type(U32 | S32 | F32);
    u32 truth = type == F32 ? to_bits(1.f) : ~0u;
    Slot to = d.destination(type), outcome = d.builder.temporary();
    compare(d, outcome);
    d.emit([=, combine = take_combiner(d)](Thread& t) { t.write(to, combine(t, t.read<bool>(outcome)) ? truth : 0); });
}

void selp(Decoder& d) {
    Type type = d.take_type(Bits | Integers | Floats);
    Slot to = d.destination(type), a = d.source(type), b = d.source(type), condition = d.source(Pred);
    d.emit([=](Thread& t) { t.write(to, t.read<u64>(t.read<bool>(condition) ? a : b)); });
}

}  // namespace comparison

const Definitions comparison_instructions = {
    {"setp", comparison::setp},
    {"set", comparison::set},
    {"selp", comparison::selp},
};

}  // namespace standin
