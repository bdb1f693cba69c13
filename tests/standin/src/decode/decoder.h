// What an instruction's definition works with. It takes the modifiers and operands that it understands and
// emits closures; whatever it leaves untaken is an error, so nothing is ever ignored.
#pragma once

#include "decode/builder.h"
#include "machine/floats.h"
#include "machine/thread.h"

namespace standin {

// The bits of a literal as a value of `type`, if PTX allows it to be one.
std::optional<u64> literal_bits(const syntax::Operand& literal, Type type);

// `ld`, `st` and `cvt` may keep a narrow value in a wider register.
enum class Fit { Exact, OrWider };

struct Address {
    u64 offset;
    Slot base;
    Space space;

    u64 value(const Thread& thread) const { return thread.read<u64>(base) + offset; }
    Space resolved_space(const Thread& thread) const {
        return space == Space::Generic ? space_of(value(thread)) : space == Space::Cluster ? Space::Shared : space;
    }
};

class Decoder {
public:
    Decoder(Builder& builder, const syntax::Operation& operation);

    Builder& builder;

    // Modifiers, in any order.

    bool take(std::string_view modifier);
    void expect(std::string_view modifier);
    std::optional<int> take_one_of(std::initializer_list<std::string_view> choices);
    int expect_one_of(std::initializer_list<std::string_view> choices);
    std::optional<Rounding> take_rounding();
    Rounding expect_rounding();
    Space take_space();
    // The first space in the order written, for an instruction that names two.
    Space take_first_space();
    // Both are checked and then dropped: all memory here is coherent, and none is cached.
    bool take_scope();
    void take_prefetch_size();
    Type take_type(TypeSet allowed);

    // Refuses the instruction in a module older than sm_`target` or PTX ISA `version` (78 for 7.8).
    void require(int target, int version) const;
    // For the instructions that no other architecture has.
    void require_sm_90a() const;

    // Operands, from left to right.

    bool next_is(syntax::Operand::Kind kind) const {
        return has_operand() && operation.operands[position].kind == kind;
    }
    bool has_operand() const { return position < operation.operands.size(); }
    const syntax::Operand& next_operand();
    Slot destination(Type type, Fit fit = Fit::Exact) { return destination(next_operand(), type, fit); }
    Slot source(Type type, Fit fit = Fit::Exact) { return source(next_operand(), type, fit); }
    Address address(Space space, Access access);
    u64 integer();
    // Appends the `count` registers of `{a, b}` to `slots`.
    void vector(std::vector<Slot>& slots, size_t count, Type type, Access access);

    Slot destination(const syntax::Operand& operand, Type type, Fit fit = Fit::Exact);
    Slot source(const syntax::Operand& operand, Type type, Fit fit = Fit::Exact);
    // Leaves a tensor's coordinates to the caller.
    Address address(const syntax::Operand& operand, Space space, Access access);
    // Like `source`, but also a special register such as %tid.x, which only `mov` and `cvt` may read.
    Slot special_or_source(const syntax::Operand& operand, Type type, Fit fit = Fit::Exact);
    // The variable in memory that `operand` names, if it names one.
    std::optional<Symbol> variable(const syntax::Operand& operand);

    // Behaviour. An instruction may emit several steps, which run in order under its guard.

    template <class Closure>
    void emit(Closure closure) { builder.emit(guard, Action(closure)); }

    // Emits `destination = function(sources...)`. The lambda's signature gives the operands' types.
    template <class Function>
    void compute(Function function) { compute(function, &Function::operator()); }

    // Takes the instruction's type, and calls `define` with a zero of the matching C++ type.
    template <TypeSet Allowed, class Define>
    void with_type(Define define) { visit_type<Allowed>(take_type(Allowed), define); }

    // For instructions whose result and operands all have the instruction's type.
    template <TypeSet Allowed, class Function>
    void unary(Function function) {
        with_type<Allowed>([&](auto zero) {
            using T = decltype(zero);
            compute([=](T a) -> T { return function(a); });
        });
    }

    template <TypeSet Allowed, class Function>
    void binary(Function function) {
        with_type<Allowed>([&](auto zero) {
            using T = decltype(zero);
            compute([=](T a, T b) -> T { return function(a, b); });
        });
    }

    void finish() const;
    [[noreturn]] void fail(const std::string& problem) const;

    const syntax::Operation& operation;

private:
    template <class Function, class Result, class... Arguments>
    void compute(Function function, Result (Function::*)(Arguments...) const) {
        apply<Result, Arguments...>(function, std::index_sequence_for<Arguments...>());
    }

    template <class Result, class... Arguments, class Function, size_t... I>
    void apply(Function function, std::index_sequence<I...>) {
        Slot to = destination(operand_type(type_of<Result>()));
        std::array<Slot, sizeof...(I)> from{source(operand_type(type_of<Arguments>()))...};
        emit([=](Thread& thread) { thread.write(to, function(thread.read<Arguments>(from[I])...)); });
    }

    Type operand_type(Type natural) const;
    Slot named_register(const syntax::Operand& operand, Type type, Fit fit);

    std::vector<std::string_view> modifiers;  // those not yet taken
    size_t position = 0;                      // of the next operand
    std::optional<Type> instruction_type;
    Guard guard;
};

}  // namespace standin
