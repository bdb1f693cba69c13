#pragma once

#include "ptx/syntax.h"

namespace standin {

// Both throw InvalidPtx. The header can be read alone because the driver judges it before the rest.
syntax::Header parse_header(std::string_view text);
syntax::Module parse_module(std::string_view text);

}  // namespace standin
