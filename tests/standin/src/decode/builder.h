// Builds one kernel: resolves names, gives out slots, lays out memory and inlines calls.
#pragma once

#include <map>

#include "machine/kernel.h"
#include "ptx/syntax.h"

namespace standin {

inline std::string quoted(const std::string& name) { return "'" + name + "'"; }

// Where the module's .global and .const variables are.
using Addresses = std::map<const syntax::Variable*, u64>;

// A register, or a variable in memory.
struct Symbol {
    const syntax::Variable* declaration;
    Slot slot;    // the register, or the variable's address
    Space space;  // where it really is: the parameters of a call are in local memory
    bool is_input = false;
};

struct JumpTable {
    u32 start, size;
};

class Builder {
public:
    Builder(const syntax::Module& module, const Addresses& addresses) : module(module), addresses(addresses) {}

    Kernel build(const syntax::Function& function);

    const syntax::Header& header() const { return module.header; }
    [[noreturn]] void fail(const std::string& message) const { throw InvalidPtx{line, message}; }

    Symbol symbol(const std::string& name);
    Slot label(const std::string& name) const;
    JumpTable jump_table(const std::string& name) const;
    Slot return_label() const { return frames.back().end; }
    Slot constant(u64 value);
    Slot temporary();
    // Stores the slots in Kernel::operand_lists, and returns where they start.
    u32 operand_list(const std::vector<Slot>& slots);
    // Null unless the module declares the function and leaves its definition to the driver.
    const syntax::Function* external_function(const std::string& name) const;
    // The .param variable that a call passes for `formal`.
    Symbol call_parameter(const std::string& name, const syntax::Variable& formal);

    // What the kernel must know about its asynchronous instructions.
    void note_async_proxy() { kernel.uses_async_proxy = true; }
    void note_wgmma_register(Slot slot) { kernel.wgmma_registers.push_back(slot); }
    void note_move(Slot to, Slot from) { moves.emplace(to, from), moves.emplace(from, to); }
    // Works out from the kernel's directives how many registers a thread starts with, which setmaxnreg must know.
    void fix_register_limit();

    void emit(Guard guard, Action action) { kernel.code.push_back({guard, action, line}); }
    void inline_call(const std::string& name, const std::vector<syntax::Operand>& results,
                     const std::vector<syntax::Operand>& arguments);

private:
    // One pair of braces.
    struct Scope {
        std::map<std::string, Symbol> symbols;
        std::map<std::string, const syntax::Variable*> register_ranges;
        std::map<std::string, Slot> labels;
        std::map<std::string, JumpTable> jump_tables;
    };

    // A function that is being built or inlined.
    struct Frame {
        const syntax::Function* function;
        Slot end;
        std::vector<Scope> scopes;  // innermost first
    };

    Scope& innermost() { return frames.back().scopes.front(); }
    void add_function(const syntax::Function& function, Scope parameters);
    void add_block(const syntax::Block& block);
    void add_label(const syntax::Label& label);
    void declare(Scope& scope, const syntax::Variable& variable);
    void bind(Scope& scope, const std::string& name, Symbol symbol);
    Symbol place(const syntax::Variable& variable);
    Symbol place_kernel_parameter(const syntax::Variable& variable);
    void finish_layout();
    void take_cluster_directives(const syntax::Function& function);
    void follow_wgmma_moves();

    const syntax::Module& module;
    const Addresses& addresses;
    Kernel kernel;
    std::vector<Frame> frames;
    std::map<u64, Slot> constants;
    std::map<const syntax::Variable*, Symbol> placed;
    std::multimap<Slot, Slot> moves;  // in both directions
    int line = 0;
};

}  // namespace standin
