// What printf and assert do in a kernel. All addresses are generic.
#pragma once

#include "machine/thread.h"

namespace standin {

// Returns the number of arguments used, as CUDA's does, or -1 for a null format.
int print_formatted(Thread& thread, u64 format, u64 arguments);

[[noreturn]] void fail_assertion(Thread& thread, u64 message, u64 file, u32 line, u64 function);

}  // namespace standin
