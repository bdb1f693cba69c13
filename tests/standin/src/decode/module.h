#pragma once

#include <functional>
#include <map>

#include "machine/kernel.h"
#include "ptx/syntax.h"

namespace standin {

struct ModuleVariable {
    Space space;  // .global, or .const with an address inside `constants`
    u64 address, size;
};

struct DecodedModule {
    std::vector<Kernel> kernels;
    std::vector<u8> constants;
    std::map<std::string, ModuleVariable> variables;
};

// Puts a .global variable's initial bytes in device memory, and returns their address.
using GlobalAllocator = std::function<u64(const std::vector<u8>&)>;

// Throws InvalidPtx for anything that it does not understand.
DecodedModule decode_module(const syntax::Module& module, const GlobalAllocator& allocate);

}  // namespace standin
