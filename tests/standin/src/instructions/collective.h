// Emitting an instruction that the lanes of a warp carry out together.
#pragma once

#include "decode/decoder.h"
#include "machine/warp.h"

namespace standin {

// `perform` finds each lane's operands with `operand_of`, numbered as in `operands`. Unless `mask` is given, a
// Masked collective takes it from the instruction's next operand.
inline void emit_collective(Decoder& d, const char* name, void (*perform)(const Lanes&),
                            Collective::Gathering gathering, const std::vector<Slot>& operands,
                            std::optional<u32> mask = std::nullopt) {
    bool has_mask_operand = gathering == Collective::Masked && !mask;
    Slot members = has_mask_operand ? d.source(B32) : d.builder.constant(mask.value_or(all_lanes));
    Collective collective{name, perform, gathering, d.builder.operand_list(operands)};
    d.emit([=](Thread& t) {
        u32 mask = t.read<u32>(members);
        if (!(mask >> t.read<u32>(slot::lane) & 1))
            throw Fault{Fault::Other, std::string(collective.name) + " by a lane missing from its own mask"};
        t.collective = &collective;
        t.wait(Thread::AtCollective, mask);
    });
}

}  // namespace standin
