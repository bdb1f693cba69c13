#pragma once

#include <functional>

#include "machine/kernel.h"
#include "ptx/syntax.h"

namespace standin {

struct DecodedModule {
    std::vector<Kernel> kernels;
    std::vector<u8> constants;
};

// Puts a .global variable's initial bytes in device memory, and returns their address.
using GlobalAllocator = std::function<u64(const std::vector<u8>&)>;

// Throws InvalidPtx for anything that it does not understand.
DecodedModule decode_module(const syntax::Module& module, const GlobalAllocator& allocate);

}  // namespace standin
