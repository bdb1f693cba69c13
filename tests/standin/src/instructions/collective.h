// Emitting an instruction that the lanes of a warp carry out together.
#pragma once

#include "decode/decoder.h"
#include "machine/warp.h"

namespace standin {

// `perform` finds each lane's operands with `operand_of`, numbered as in `operands`.
inline void emit_collective(Decoder& d, const char* name, void (*perform)(const Lanes&),
                            Collective::Gathering gathering, const std::vector<Slot>& operands) {
    Slot members = gathering == Collective::Masked ? d.source(B32) : d.builder.constant(all_lanes);
    Collective collective{name, perform, gathering, d.builder.operand_list(operands)};
    d.emit([=](Thread& t) {
        u32 mask = t.read<u32>(members);
        if (!(mask >> t.read<u32>(slot::lane) & 1))
            throw Fault{Fault::Other, std::string(collective.name) + " by a lane missing from its own mask"};
        t.collective = &collective;
        t.wait(Thread::AtCollective, mask);
    });
}

// bar.warp.sync, which shares its opcode with the block's barrier.
void decode_warp_barrier(Decoder& d);

}  // namespace standin
