#include "decode/module.h"

#include <set>

#include "decode/builder.h"
#include "decode/decoder.h"

namespace standin {
namespace {

constexpr u64 max_constant_bytes = 64 * 1024;

// An initial value is a literal, or the address of an earlier variable.
std::optional<u64> initial_bits(const syntax::Operand& value, Type type, const DecodedModule& module) {
    bool generic = value.kind == syntax::Operand::Generic;
    if (!generic && value.kind != syntax::Operand::Name) return literal_bits(value, type);
    auto found = module.variables.find(value.name);
    if (found == module.variables.end() || !(type & (U64 | B64))) return std::nullopt;
    return found->second.address + value.value + (generic ? window_base(found->second.space) : 0);
}

std::vector<u8> initial_bytes(const syntax::Variable& variable, const DecodedModule& module) {
    auto refuse = [&](const char* why) { throw InvalidPtx{variable.line, why + quoted(variable.name)}; };
    u64 element = width_of(variable.type) / 8;
    if (variable.is_extern) refuse("Unresolved extern variable ");
    if (variable.initial.size() * element > variable.size) refuse("Too many initial values for ");
    std::vector<u8> bytes(variable.size);
    for (size_t i = 0; i < variable.initial.size(); i++) {
        std::optional<u64> bits = initial_bits(variable.initial[i], variable.type, module);
        if (!bits) refuse("Unsupported initial value for ");
        std::memcpy(&bytes[i * element], &*bits, element);
    }
    return bytes;
}

void check_names_are_distinct(const syntax::Module& module) {
    std::set<std::string> names;
    auto define = [&](const std::string& name, int line) {
        if (!names.insert(name).second) throw InvalidPtx{line, "Duplicate definition of " + quoted(name)};
    };
    for (const auto& variable : module.variables) define(variable.name, variable.line);
    for (const auto& function : module.functions)
        if (function.body) define(function.name, function.line);
}

}  // namespace

DecodedModule decode_module(const syntax::Module& module, const GlobalAllocator& allocate) {
    check_names_are_distinct(module);
    DecodedModule decoded;
    Addresses addresses;
    for (const auto& variable : module.variables) {
        if (variable.space == Space::Global) {
            addresses[&variable] = allocate(initial_bytes(variable, decoded));
        } else if (variable.space == Space::Const) {
            std::vector<u8>& bank = decoded.constants;
            u64 start = addresses[&variable] = align_up(bank.size(), variable.alignment);
            if (start + variable.size > max_constant_bytes)
                throw InvalidPtx{variable.line, "File uses too much constant data"};
            std::vector<u8> bytes = initial_bytes(variable, decoded);
            bank.resize(start);
            bank.insert(bank.end(), bytes.begin(), bytes.end());
        }
        if (addresses.count(&variable))
            decoded.variables[variable.name] = {variable.space, addresses[&variable], variable.size};
    }
    for (const auto& function : module.functions) {
        if (!function.body) continue;
        // A .func runs only where it is inlined, but is decoded here too so that unused code is checked.
        Kernel kernel = Builder(module, addresses).build(function);
        if (function.is_entry) decoded.kernels.push_back(std::move(kernel));
    }
    return decoded;
}

}  // namespace standin
