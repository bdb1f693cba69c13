// The functions that a module may declare .extern, and that the driver supplies.
#pragma once

#include "decode/decoder.h"

namespace standin {

// Emits the call and returns true, if `name` is one of them.
bool decode_system_call(Decoder& d, const std::string& name, const std::vector<syntax::Operand>& results,
                        const std::vector<syntax::Operand>& arguments);

}  // namespace standin
