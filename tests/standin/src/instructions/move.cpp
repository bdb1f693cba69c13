// Moving values between registers and memory, and converting addresses.
#include "instructions/instructions.h"
#include "machine/block.h"

namespace standin {
namespace movement {

using syntax::Operand;

// The registers of `{a, b}`, or the one register of a scalar operand.
struct Elements {
    std::array<Slot, 8> slots;

    Elements(Decoder& d, const Operand& operand, size_t count, Type type, Access access, Fit fit) {
        bool braced = operand.kind == Operand::Vector;
        if ((braced ? operand.items.size() : 1) != count) d.fail("Wrong number of vector elements");
        for (size_t i = 0; i < count; i++) {
            const Operand& item = braced ? operand.items[i] : operand;
            slots[i] = access == Access::Write ? d.destination(item, type, fit) : d.source(item, type, fit);
        }
    }
};

size_t part_count(Decoder& d, const Operand& vector, Type whole) {
    size_t count = vector.items.size();
    if (!is_untyped(whole) || (count != 2 && count != 4) || width_of(whole) / count < 8)
        d.fail("The vector does not suit the type");
    return count;
}

void pack(Decoder& d, Type type, Slot to, const Operand& vector) {
    u8 count = part_count(d, vector, type), part = width_of(type) / count;
    Elements from(d, vector, count, untyped(part), Access::Read, Fit::Exact);
    d.emit([=](Thread& t) {
        u64 whole = 0;
        for (int i = 0; i < count; i++) whole |= (t.read<u64>(from.slots[i]) & low_mask(part)) << i * part;
        t.write(to, whole);
    });
}

void unpack(Decoder& d, Type type, const Operand& vector, Slot from) {
    u8 count = part_count(d, vector, type), part = width_of(type) / count;
    Elements to(d, vector, count, untyped(part), Access::Write, Fit::Exact);
    d.emit([=](Thread& t) {
        u64 whole = t.read<u64>(from);
        for (int i = 0; i < count; i++) t.write(to.slots[i], whole >> i * part & low_mask(part));
    });
}

void add_offset(Decoder& d, Slot to, Slot from, u64 offset) {
    d.emit([=](Thread& t) { t.write(to, t.read<u64>(from) + offset); });
}

void mov(Decoder& d) {
    Type type = d.take_type(Pred | Bits | Integers | Floats);
    const Operand &target = d.next_operand(), &value = d.next_operand();
    if (target.kind == Operand::Vector) return unpack(d, type, target, d.source(value, type));
    Slot to = d.destination(target, type);
    if (value.kind == Operand::Vector) return pack(d, type, to, value);
    bool may_be_address = value.kind == Operand::Name && type & (Bits | Integers);
    if (auto variable = may_be_address ? d.variable(value) : std::nullopt)
        return add_offset(d, to, variable->slot, value.value);
    std::optional<u64> literal = literal_bits(value, type);
    bool may_feed_wgmma = width_of(type) == 32 && d.builder.header().suffix == 'a';
    if (may_feed_wgmma && literal) return add_offset(d, to, d.builder.constant(u32(*literal)), register_mark::literal);
    Slot from = d.special_or_source(value, type);
    if (may_feed_wgmma && from >= slot::first_free && value.name != "WARP_SZ") d.builder.note_move(to, from);
    add_offset(d, to, from, 0);
}

Space expect_space(Decoder& d) {
    Space space = d.take_space();
    if (space == Space::Generic) d.fail("A state space is required");
    if (space == Space::Param) d.require(70, 77);
    return space;
}

void cvta(Decoder& d) {
    bool from_generic = d.take(".to");
    Space space = expect_space(d);
    Slot to = d.destination(d.take_type(U64));
    const Operand& value = d.next_operand();
    if (auto variable = value.kind == Operand::Name && !from_generic ? d.variable(value) : std::nullopt) {
        if (window_base(variable->space) != window_base(space))
            d.fail(quoted(value.name) + " is not in the " + name_of(space) + " space");
        return add_offset(d, to, variable->slot, value.value + window_base(space));
    }
    add_offset(d, to, d.source(value, U64), from_generic ? -window_base(space) : window_base(space));
}

void isspacep(Decoder& d) {
    Space space = expect_space(d);
    Slot result = d.destination(Pred), from = d.source(U64);
    d.emit([=](Thread& t) {
        u64 address = t.read<u64>(from);
        bool is_remote = u32(address - window_base(space)) / block_window != t.block->rank;
        bool in_window = window_base(space_of(address)) == window_base(space);
        t.write(result, in_window && !(space == Space::Shared && is_remote));
    });
}

// The address of the same place in another block of the cluster.
void mapa(Decoder& d) {
    d.require(90, 78);
    bool is_generic = !d.take(".shared::cluster");
    Type type = d.take_type(is_generic ? U64 : U32 | U64);
    Slot to = d.destination(type);
    const Operand& place = d.next_operand();
    std::optional<Symbol> variable = is_generic ? std::nullopt : d.variable(place);
    if (variable && variable->space != Space::Shared) d.fail(quoted(place.name) + " is not in the .shared space");
    Slot from = variable ? variable->slot : d.source(place, type), rank = d.source(U32);
    u64 offset = variable ? place.value : 0, base = is_generic ? window_base(Space::Shared) : 0;
    d.emit([=](Thread& t) {
        if (t.read<u32>(rank) >= t.block->cluster.blocks.size()) fail("mapa to a block outside the cluster");
        t.write(to, base + t.read<u32>(rank) * block_window + (t.read<u64>(from) + offset) % block_window);
    });
}

void getctarank(Decoder& d) {
    d.require(90, 78);
    bool is_generic = !d.take(".shared::cluster");
    Type type = d.take_type(is_generic ? U64 : U32 | U64);
    Slot to = d.destination(U32), from = d.source(type);
    u32 base = is_generic ? window_base(Space::Shared) : 0;
    d.emit([=](Thread& t) { t.write(to, (t.read<u32>(from) - base) / block_window); });
}

struct Shape {
    Type type;
    size_t count;
};

Shape take_shape(Decoder& d, Space space) {
    size_t count = d.take(".v2") ? 2 : d.take(".v4") ? 4 : d.take(".v8") ? 8 : 1;
    Type type = d.take_type(Bytes | Bits | Integers | Floats);
    if (count == 8 && width_of(type) != 32) d.fail("A vector of eight needs a 32-bit type");
    if (count * width_of(type) > 128) {
        if (space != Space::Global && space != Space::Generic) d.fail("The vector is too wide");
        d.require(100, 88);
    }
    return {type, count};
}

// Calls `define` with a zero of an integer type as wide as an element, and the count as a constant.
template <class Define>
void visit_shape(Shape shape, Define define) {
    Type carrier = is_signed(shape.type) ? shape.type : untyped(width_of(shape.type));
    visit_type<Bytes | Bits | Signed>(carrier, [&](auto zero) {
        if (shape.count == 1) define(zero, std::integral_constant<u32, 1>());
        if (shape.count == 2) define(zero, std::integral_constant<u32, 2>());
        if (shape.count == 4) define(zero, std::integral_constant<u32, 4>());
        if constexpr (sizeof zero == 4) if (shape.count == 8) define(zero, std::integral_constant<u32, 8>());
    });
}

// Holds the bytes of `ld.global.nc` that are `used`, or else all, to its rule.
void check_read_only(Decoder& d, Address from, u32 size, std::optional<u64> used) {
    d.emit([=](Thread& t) {
        ReadOnlyLoads& loads = t.memory->read_only_loads;
        bool is_unwritten = used || loads.note_load(from.value(t), size);
        for (u32 at = 0; used && at < size; at++)
            if (*used >> at & 1) is_unwritten &= loads.note_load(from.value(t) + at, 1);
        if (!is_unwritten) fail("ld.global.nc of memory that the launch has written");
    });
}

// A load under `.pragma "used_bytes_mask"`. The whole must be aligned, but only the bytes that are used need exist.
void load_used_bytes(Decoder& d, Address from, const Elements& to, Shape shape, u16 used) {
    if (shape.count > 4 || shape.count * width_of(shape.type) > 128) d.fail("The load is too wide for used_bytes_mask");
    std::array<Slot, 4> slots;
    std::copy_n(to.slots.begin(), shape.count, slots.begin());
    u8 count = shape.count, size = width_of(shape.type) / 8;
    bool extends_sign = is_signed(shape.type);
    d.emit([=](Thread& t) {
        u8 bytes[16];
        std::memset(bytes, 0x7F, sizeof bytes);
        u32 whole = count * size;
        if (from.value(t) % whole) t.access(from.space, from.value(t), whole, Access::Read);  // which faults
        for (u32 at = 0; at < whole; at++)
            if (used >> at & 1) bytes[at] = *t.access(from.space, from.value(t) + at, 1, Access::Read);
        for (int i = 0; i < count; i++) {
            u64 value = 0;
            std::memcpy(&value, bytes + i * size, size);
            t.write(slots[i], extends_sign && value >> (8 * size - 1) ? value | ~low_mask(8 * size) : value);
        }
    });
}

void load(Decoder& d, Space space, bool is_read_only) {
    Shape shape = take_shape(d, space);
    Elements to(d, d.next_operand(), shape.count, shape.type, Access::Write, Fit::OrWider);
    Address from = d.address(space, Access::Read);
    if (is_read_only) check_read_only(d, from, shape.count * width_of(shape.type) / 8, d.operation.used_bytes);
    if (d.operation.used_bytes) return load_used_bytes(d, from, to, shape, *d.operation.used_bytes);
    visit_shape(shape, [&](auto zero, auto count) {
        using Values = std::array<decltype(zero), count>;
        d.emit([from, to](Thread& t) {
            Values values;
            std::memcpy(&values, t.access(from.space, from.value(t), sizeof values, Access::Read), sizeof values);
            for (size_t i = 0; i < values.size(); i++) t.write(to.slots[i], values[i]);
        });
    });
}

// True for a volatile or atomic access, which is how one thread watches what another writes.
bool take_ordering(Decoder& d, Space space, std::string_view one_way) {
    bool is_volatile = d.take(".volatile"), is_atomic = !is_volatile && d.take_one_of({".relaxed", one_way});
    if (is_atomic && !d.take_scope()) d.fail("A scope is required");
    bool is_seen_by_others = is_seen_by_other_threads(space);
    if (is_volatile && space == Space::Local) d.require(0, 91);
    else if ((is_volatile || is_atomic) && !is_seen_by_others) d.fail("Only global and shared memory are allowed");
    return is_volatile || is_atomic;
}

// There are no caches here, so the modifiers that steer them have nothing to change.
void take_cache_hint(Decoder& d, Space space, std::initializer_list<std::string_view> operators) {
    if (d.take_one_of(operators) || (space != Space::Global && space != Space::Generic)) return;
    if (d.take_one_of({".L1::evict_normal", ".L1::evict_unchanged", ".L1::evict_first", ".L1::evict_last",
                       ".L1::no_allocate"}))
        d.require(70, 74);
}

void ld(Decoder& d) {
    Space space = d.take_space();
    bool polls = take_ordering(d, space, ".acquire");
    bool is_read_only = !polls && space == Space::Global && d.take(".nc");
    if (is_read_only) take_cache_hint(d, space, {".ca", ".cg", ".cs"});
    else if (!polls) d.take(".weak"), take_cache_hint(d, space, {".ca", ".cg", ".cs", ".lu", ".cv"});
    if (space == Space::Global || space == Space::Generic) d.take_prefetch_size();
    load(d, space, is_read_only);
    if (polls) d.emit([](Thread& t) { t.count_poll(); });
}

void ldu(Decoder& d) { load(d, d.take(".global") ? Space::Global : Space::Generic, false); }

void st(Decoder& d) {
    Space space = d.take_space();
    if (!take_ordering(d, space, ".release")) {
        d.take(".weak");
        take_cache_hint(d, space, {".wb", ".cg", ".cs", ".wt"});
    }
    Shape shape = take_shape(d, space);
    Address to = d.address(space, Access::Write);
    Elements from(d, d.next_operand(), shape.count, shape.type, Access::Read, Fit::OrWider);
    visit_shape(shape, [&](auto zero, auto count) {
        using Values = std::array<decltype(zero), count>;
        d.emit([to, from](Thread& t) {
            Values values;
            for (size_t i = 0; i < values.size(); i++) values[i] = t.read<u64>(from.slots[i]);
            std::memcpy(t.access(to.space, to.value(t), sizeof values, Access::Write), &values, sizeof values);
        });
    });
}

}  // namespace movement

const Definitions movement_instructions = {
    {"mov", movement::mov},
    {"cvta", movement::cvta},
    {"isspacep", movement::isspacep},
    {"mapa", movement::mapa},
    {"getctarank", movement::getctarank},
    {"ld", movement::ld},
    {"ldu", movement::ldu},
    {"st", movement::st},
};

}  // namespace standin
