#include "decode/builder.h"

#include <algorithm>
#include <set>

#include "decode/decoder.h"
#include "instructions/instructions.h"

namespace standin {
namespace {

constexpr u64 max_static_shared_bytes = 48 * 1024;
constexpr u64 max_local_bytes = 512 * 1024;

// Makes room for a variable at the end of a space, and returns its offset.
u64 append(u64& space_size, const syntax::Variable& variable) {
    u64 offset = align_up(space_size, variable.alignment);
    space_size = offset + variable.size;
    return offset;
}

}  // namespace

Kernel Builder::build(const syntax::Function& function) {
    line = function.line;
    kernel.name = function.name;
    kernel.max_block = function.max_block;
    kernel.required_block = function.required_block;
    take_cluster_directives(function);
    kernel.registers.assign(slot::first_free, garbage_word);
    kernel.registers[slot::always] = true;

    Scope parameters;
    for (const auto& result : function.results) declare(parameters, result);
    for (const auto& parameter : function.parameters) {
        Symbol symbol = function.is_entry ? place_kernel_parameter(parameter) : place(parameter);
        symbol.is_input = true;
        bind(parameters, parameter.name, symbol);
    }
    add_function(function, std::move(parameters));
    emit({}, Action([](Thread& thread) { thread.state = Thread::Exited; }));

    line = function.line;
    finish_layout();
    follow_wgmma_moves();
    return std::move(kernel);
}

void Builder::take_cluster_directives(const syntax::Function& function) {
    kernel.required_cluster = function.required_cluster;
    kernel.needs_cluster = function.needs_cluster;
    kernel.max_cluster_blocks = function.max_cluster_blocks;
    if ((kernel.required_cluster || kernel.needs_cluster || kernel.max_cluster_blocks) && header().target < 90)
        fail("Cluster directives require .target sm_90 or higher");
    if (kernel.required_cluster && kernel.max_cluster_blocks)
        fail("Conflicting .reqnctapercluster and .maxclusterrank");
}

void Builder::fix_register_limit() {
    constexpr u32 most = 256;
    const syntax::Function& function = *frames.front().function;
    if (!function.is_entry) return;
    std::optional<Dimensions> bound = function.required_block ? function.required_block : function.max_block;
    if (!function.max_registers && !(bound && function.min_resident_blocks))
        fail("setmaxnreg needs .maxnreg, or .minnctapersm with .maxntid or .reqntid: without them ptxas ignores it");
    u32 limit = align_up(function.max_registers, 8);
    if (!limit) {
        // Each quarter of a multiprocessor has its own registers, for a whole number of warps.
        u64 threads = align_up(std::max<u64>(volume(*bound), 1), warp_size) * function.min_resident_blocks;
        limit = block_registers / align_up(threads, 4 * warp_size) / 8 * 8;
    }
    kernel.register_limit = std::min(limit, most);
}

void Builder::follow_wgmma_moves() {
    std::set<Slot> found;
    for (std::vector<Slot>& unseen = kernel.wgmma_registers; !unseen.empty();) {
        Slot slot = unseen.back();
        unseen.pop_back();
        if (!found.insert(slot).second) continue;
        for (auto [move, end] = moves.equal_range(slot); move != end; ++move) unseen.push_back(move->second);
    }
    kernel.wgmma_registers.assign(found.begin(), found.end());
}

void Builder::add_function(const syntax::Function& function, Scope parameters) {
    frames.push_back({&function, temporary(), {std::move(parameters)}});
    add_block(*function.body);
    kernel.registers[return_label()] = kernel.code.size();
    frames.pop_back();
}

void Builder::add_block(const syntax::Block& block) {
    frames.back().scopes.emplace(frames.back().scopes.begin());
    // Labels come first, because a branch may point forward.
    for (const auto& [at, content] : block)
        if (auto* label = std::get_if<syntax::Label>(&content); label && label->targets.empty())
            if (!innermost().labels.emplace(label->name, temporary()).second)
                throw InvalidPtx{at, "Duplicate definition of label " + quoted(label->name)};

    for (const auto& [at, content] : block) {
        line = at;
        if (auto* variable = std::get_if<syntax::Variable>(&content)) declare(innermost(), *variable);
        else if (auto* label = std::get_if<syntax::Label>(&content)) add_label(*label);
        else if (auto* inner = std::get_if<syntax::Block>(&content)) add_block(*inner);
        else decode_instruction(*this, std::get<syntax::Operation>(content));
    }
    frames.back().scopes.erase(frames.back().scopes.begin());
}

void Builder::add_label(const syntax::Label& definition) {
    if (definition.targets.empty()) {
        kernel.registers[label(definition.name)] = kernel.code.size();
        return;
    }
    innermost().jump_tables[definition.name] = {u32(kernel.jump_table.size()), u32(definition.targets.size())};
    for (const std::string& target : definition.targets) kernel.jump_table.push_back(label(target));
}

// With every call inlined a thread needs no stack: the callee's parameters are the caller's variables.
void Builder::inline_call(const std::string& name, const std::vector<syntax::Operand>& results,
                          const std::vector<syntax::Operand>& arguments) {
    auto callee = std::find_if(module.functions.begin(), module.functions.end(), [&](const auto& function) {
        return function.name == name && function.body && !function.is_entry;
    });
    if (callee == module.functions.end()) fail("Unresolved function " + quoted(name));
    for (const Frame& frame : frames)
        if (frame.function == &*callee) fail("Unsupported recursive call of " + quoted(name));

    Scope parameters;
    auto pass = [&](const auto& formals, const auto& actuals, bool is_input) {
        if (formals.size() != actuals.size()) fail("Wrong number of parameters for " + quoted(name));
        for (size_t i = 0; i < formals.size(); i++) {
            Symbol actual = call_parameter(actuals[i].name, formals[i]);
            actual.is_input = is_input;
            bind(parameters, formals[i].name, actual);
        }
    };
    pass(callee->results, results, false);
    pass(callee->parameters, arguments, true);
    add_function(*callee, std::move(parameters));
}

Symbol Builder::call_parameter(const std::string& name, const syntax::Variable& formal) {
    Symbol actual = symbol(name);
    bool fits = actual.declaration->space == Space::Param && actual.space == Space::Local &&
                actual.declaration->size == formal.size;
    if (!fits) fail(quoted(name) + " does not match " + quoted(formal.name));
    return actual;
}

const syntax::Function* Builder::external_function(const std::string& name) const {
    for (const auto& function : module.functions)
        if (function.name == name && function.is_extern) return &function;
    return nullptr;
}

void Builder::declare(Scope& scope, const syntax::Variable& variable) {
    if (variable.space != Space::Register) bind(scope, variable.name, place(variable));
    else if (!variable.range) bind(scope, variable.name, {&variable, temporary(), Space::Register});
    else if (!scope.register_ranges.emplace(variable.name, &variable).second)
        fail("Duplicate definition of " + quoted(variable.name));
}

void Builder::bind(Scope& scope, const std::string& name, Symbol symbol) {
    if (!scope.symbols.emplace(name, symbol).second) fail("Duplicate definition of " + quoted(name));
}

Symbol Builder::symbol(const std::string& name) {
    size_t stem = name.find_last_not_of("0123456789") + 1;
    for (Scope& scope : frames.back().scopes) {
        if (auto found = scope.symbols.find(name); found != scope.symbols.end()) return found->second;
        // A register of a range gets its slot on first use, which keeps threads small.
        auto range = scope.register_ranges.find(name.substr(0, stem));
        if (range != scope.register_ranges.end() && stem < name.size() &&
            std::strtoull(&name[stem], nullptr, 10) < *range->second->range)
            return scope.symbols[name] = {range->second, temporary(), Space::Register};
    }
    for (const auto& variable : module.variables)
        if (variable.name == name) return place(variable);
    fail("Unknown symbol " + quoted(name));
}

Slot Builder::label(const std::string& name) const {
    for (const Scope& scope : frames.back().scopes)
        if (auto found = scope.labels.find(name); found != scope.labels.end()) return found->second;
    fail("Unknown label " + quoted(name));
}

JumpTable Builder::jump_table(const std::string& name) const {
    for (const Scope& scope : frames.back().scopes)
        if (auto found = scope.jump_tables.find(name); found != scope.jump_tables.end()) return found->second;
    fail("Unknown list of branch targets " + quoted(name));
}

Slot Builder::temporary() {
    kernel.registers.push_back(garbage_word);
    return kernel.registers.size() - 1;
}

u32 Builder::operand_list(const std::vector<Slot>& slots) {
    kernel.operand_lists.insert(kernel.operand_lists.end(), slots.begin(), slots.end());
    return kernel.operand_lists.size() - slots.size();
}

Slot Builder::constant(u64 value) {
    auto [entry, is_new] = constants.emplace(value, kernel.registers.size());
    if (is_new) kernel.registers.push_back(value);
    return entry->second;
}

Symbol Builder::place(const syntax::Variable& variable) {
    if (auto found = placed.find(&variable); found != placed.end()) return found->second;
    Space space = variable.space == Space::Param ? Space::Local : variable.space;
    Slot address;
    if (space == Space::Shared) {
        kernel.shared_addresses.push_back(address = temporary());
        // Dynamic shared memory gets its address in finish_layout.
        if (!variable.is_extern) kernel.registers[address] = append(kernel.shared_bytes, variable);
    } else {
        address = constant(space == Space::Local ? append(kernel.local_bytes, variable) : addresses.at(&variable));
    }
    return placed[&variable] = {&variable, address, space};
}

Symbol Builder::place_kernel_parameter(const syntax::Variable& variable) {
    u64 offset = append(kernel.parameter_bytes, variable);
    kernel.parameters.push_back({offset, variable.size});
    return {&variable, constant(offset), Space::Param};
}

void Builder::finish_layout() {
    auto limit = [&](const char* what, u64 bytes, u64 most) {
        if (bytes > most)
            fail("Function " + quoted(kernel.name) + " uses too much " + what + " (" + std::to_string(bytes) +
                 " bytes, " + std::to_string(most) + " max)");
    };
    limit("shared data", kernel.shared_bytes, max_static_shared_bytes);
    limit("local data", kernel.local_bytes, max_local_bytes);
    limit("parameter space", kernel.parameter_bytes, header().version >= 81 ? 32764 : 4352);

    // Every .extern .shared array starts at the same place, after the static ones.
    u64 alignment = 1;
    for (const auto& [variable, symbol] : placed)
        if (variable->is_extern) alignment = std::max(alignment, variable->alignment);
    kernel.dynamic_shared_start = align_up(kernel.shared_bytes, alignment);
    for (const auto& [variable, symbol] : placed)
        if (variable->is_extern) kernel.registers[symbol.slot] = kernel.dynamic_shared_start;
}

}  // namespace standin
