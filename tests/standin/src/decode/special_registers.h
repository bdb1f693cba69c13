// The registers that a kernel can only read, such as %tid.x.
#pragma once

#include "machine/thread.h"

namespace standin {

// The common ones have a slot in every thread.
std::optional<Slot> special_slot(const std::string& name);

// The others are worked out at each read.
struct ComputedRegister {
    std::string_view name;  // ends in a dot if .x, .y or .z follows
    Type type;
    int target, version;  // the first that have it
    u64 (*read)(const Thread&, u32 axis);
};

const ComputedRegister* computed_register(const std::string& name);

inline bool is_special_register(const std::string& name) { return special_slot(name) || computed_register(name); }

}  // namespace standin
