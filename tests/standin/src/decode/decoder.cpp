#include "decode/decoder.h"

#include <algorithm>

#include "decode/special_registers.h"

namespace standin {
namespace {

using syntax::Operand;

bool register_fits(Type declared, Type wanted, Fit fit) {
    if (declared == Pred || wanted == Pred) return declared == wanted;
    bool wider = fit == Fit::OrWider && width_of(declared) > width_of(wanted);
    if (!wider && width_of(declared) != width_of(wanted)) return false;
    return declared == wanted || is_untyped(declared) || is_untyped(wanted) ||
           (is_integer(declared) && is_integer(wanted));
}

}  // namespace

std::optional<u64> literal_bits(const Operand& literal, Type type) {
    u64 bits = literal.value;
    if (literal.kind == Operand::Integer && type == Pred) return bits != 0;
    if (literal.kind == Operand::Integer && (is_integer(type) || is_untyped(type))) return bits;
    if (literal.kind == Operand::Single && type & (F32 | B32)) return bits;
    if (literal.kind == Operand::Double && type & (F64 | B64)) return bits;
    if (literal.kind == Operand::Double && type == F32) return to_bits(float(from_bits<double>(bits)));
    return std::nullopt;
}

Decoder::Decoder(Builder& builder, const syntax::Operation& operation)
    : builder(builder), operation(operation), modifiers(operation.modifiers.begin(), operation.modifiers.end()) {
    if (operation.guard) guard = {named_register(*operation.guard, Pred, Fit::Exact), !operation.guard->negated};
}

void Decoder::fail(const std::string& problem) const {
    std::string spelling = operation.opcode;
    for (const std::string& modifier : operation.modifiers) spelling += modifier;
    builder.fail(problem + " for instruction " + quoted(spelling));
}

void Decoder::finish() const {
    if (!modifiers.empty()) fail("Unknown or illegal modifier " + quoted(std::string(modifiers.front())));
    if (has_operand()) fail("Too many operands");
}

void Decoder::require(int target, int version) const {
    if (builder.header().target < target) fail(".target sm_" + std::to_string(target) + " or higher is required");
    if (builder.header().version < version)
        fail("PTX ISA .version " + std::to_string(version / 10) + "." + std::to_string(version % 10) +
             " or later is required");
}

void Decoder::require_sm_90a() const {
    if (builder.header().target != 90 || builder.header().suffix != 'a') fail(".target sm_90a is required");
    require(90, 80);
}

bool Decoder::take(std::string_view modifier) {
    auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
    if (found == modifiers.end()) return false;
    modifiers.erase(found);
    return true;
}

void Decoder::expect(std::string_view modifier) { expect_one_of({modifier}); }

std::optional<int> Decoder::take_one_of(std::initializer_list<std::string_view> choices) {
    for (size_t i = 0; i < choices.size(); i++)
        if (take(choices.begin()[i])) return i;
    return std::nullopt;
}

int Decoder::expect_one_of(std::initializer_list<std::string_view> choices) {
    if (std::optional<int> choice = take_one_of(choices)) return *choice;
    std::string list;
    for (std::string_view choice : choices) list += (list.empty() ? "" : " or ") + std::string(choice);
    fail("Modifier " + list + " is required");
}

std::optional<Rounding> Decoder::take_rounding() {
    if (std::optional<int> choice = take_one_of({".rn", ".rz", ".rm", ".rp"})) return Rounding(*choice);
    return std::nullopt;
}

Rounding Decoder::expect_rounding() {
    if (std::optional<Rounding> rounding = take_rounding()) return *rounding;
    fail("A rounding modifier is required");
}

Space Decoder::take_space() {
    for (Space space : {Space::Global, Space::Shared, Space::Local, Space::Const, Space::Param})
        if (take(name_of(space))) return space;
    for (auto [spelling, space, version] : {std::tuple{".shared::cta", Space::Shared, 78},
                                            std::tuple{".param::entry", Space::Param, 83},
                                            std::tuple{".param::func", Space::Param, 83}})
        if (take(spelling)) return require(0, version), space;
    if (take(".shared::cluster")) return require(90, 78), Space::Cluster;
    return Space::Generic;
}

Space Decoder::take_first_space() {
    for (std::string_view modifier : modifiers) {
        if (modifier == ".shared::cta") require(0, 78);
        std::optional<Space> space = modifier == ".shared::cta" ? Space::Shared : space_named(modifier);
        if (space) return take(modifier), *space;
    }
    return Space::Generic;
}

bool Decoder::take_scope() {
    if (take(".cluster")) return require(90, 78), true;
    return take_one_of({".cta", ".gpu", ".sys"}).has_value();
}

void Decoder::take_prefetch_size() {
    if (take_one_of({".L2::64B", ".L2::128B"})) require(75, 74);
    else if (take(".L2::256B")) require(80, 74);
}

Type Decoder::take_type(TypeSet allowed) {
    for (std::string_view modifier : modifiers) {
        std::optional<Type> type = type_named(modifier);
        if (!type) continue;
        if (!(*type & allowed)) fail("Unexpected type " + name_of(*type));
        take(modifier);
        return *(instruction_type = type);
    }
    fail("A type that the stand-in knows is required");
}

// C++ holds .b32 and .u32 alike, but only the first may name a floating-point register.
Type Decoder::operand_type(Type natural) const {
    bool same_width = instruction_type && width_of(*instruction_type) == width_of(natural);
    return same_width && is_untyped(*instruction_type) ? *instruction_type : natural;
}

const Operand& Decoder::next_operand() {
    if (!has_operand()) fail("Too few operands");
    return operation.operands[position++];
}

Slot Decoder::named_register(const Operand& operand, Type type, Fit fit) {
    if (operand.kind != Operand::Name || operand.value) fail("Expected an operand of type " + name_of(type));
    if (is_special_register(operand.name)) fail("Special register " + quoted(operand.name) + " is not allowed");
    Symbol symbol = builder.symbol(operand.name);
    if (symbol.space != Space::Register) fail(quoted(operand.name) + " is not a register");
    if (!register_fits(symbol.declaration->type, type, fit))
        fail(quoted(operand.name) + " is " + name_of(symbol.declaration->type) + " where " + name_of(type) +
             " is needed");
    return symbol.slot;
}

Slot Decoder::destination(const Operand& operand, Type type, Fit fit) {
    if (operand.negated) fail("A destination cannot be negated");
    return operand.name == "_" ? slot::sink : named_register(operand, type, fit);
}

Slot Decoder::source(const Operand& operand, Type type, Fit fit) {
    if (std::optional<u64> bits = literal_bits(operand, type)) return builder.constant(*bits);
    if (operand.name == "WARP_SZ") return builder.constant(warp_size);
    Slot from = named_register(operand, type, fit);
    if (!operand.negated) return from;
    if (type != Pred) fail("Only a predicate can be negated");
    Slot inverse = builder.temporary();
    emit([=](Thread& thread) { thread.write(inverse, !thread.read<bool>(from)); });
    return inverse;
}

Slot Decoder::special_or_source(const Operand& operand, Type type, Fit fit) {
    if (const ComputedRegister* computed = computed_register(operand.name)) {
        require(computed->target, computed->version);
        if (!register_fits(computed->type, type, Fit::OrWider)) fail(quoted(operand.name) + " is not " + name_of(type));
        Slot value = builder.temporary();
        u32 axis = operand.name.back() - 'x';
        emit([=](Thread& thread) { thread.write(value, computed->read(thread, axis)); });
        return value;
    }
    std::optional<Slot> special = special_slot(operand.name);
    bool readable = operand.kind == Operand::Name && !operand.value && register_fits(U32, type, Fit::OrWider);
    return special && readable ? *special : source(operand, type, fit);
}

std::optional<Symbol> Decoder::variable(const Operand& operand) {
    if (operand.name.empty() || operand.name == "WARP_SZ" || is_special_register(operand.name)) return std::nullopt;
    Symbol symbol = builder.symbol(operand.name);
    if (symbol.space == Space::Register) return std::nullopt;
    return symbol;
}

u64 Decoder::integer() {
    if (!next_is(Operand::Integer)) fail("Expected an integer constant");
    return next_operand().value;
}

void Decoder::vector(std::vector<Slot>& slots, size_t count, Type type, Access access) {
    const Operand& vector = next_operand();
    if (vector.kind != Operand::Vector || vector.items.size() != count)
        fail("Expected a vector of " + std::to_string(count) + " registers");
    for (const Operand& item : vector.items)
        slots.push_back(access == Access::Write ? destination(item, type) : source(item, type));
}

Address Decoder::address(Space space, Access access) {
    const Operand& operand = next_operand();
    if (!operand.items.empty()) fail("Expected an address");
    return address(operand, space, access);
}

Address Decoder::address(const Operand& operand, Space space, Access access) {
    if (operand.kind != Operand::Address) fail("Expected an address");
    Address address{operand.value, 0, space};
    if (operand.name.empty()) {
        address.base = builder.constant(0);
    } else if (std::optional<Symbol> symbol = variable(operand)) {
        Space declared = space == Space::Cluster ? Space::Shared : space;
        if (space != Space::Generic && declared != symbol->declaration->space)
            fail(quoted(operand.name) + " is not in the " + name_of(space) + " space");
        if (access == Access::Write && symbol->is_input) fail(quoted(operand.name) + " is read-only");
        address.base = symbol->slot;
        address.space = space == Space::Cluster ? space : symbol->space;
    } else {
        bool is_long = space == Space::Global || space == Space::Generic;
        address.base = named_register({Operand::Name, operand.name, 0, false, {}}, is_long ? U64 : U32, Fit::OrWider);
    }
    if (access == Access::Write && (address.space == Space::Const || address.space == Space::Param))
        fail("The " + name_of(address.space) + " space is read-only");
    return address;
}

}  // namespace standin
