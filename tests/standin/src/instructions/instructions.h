// The instruction set: a table of definitions in each file of this folder and of async/.
#pragma once

#include "decode/decoder.h"

namespace standin {

struct Definition {
    std::string_view opcode;
    void (*decode)(Decoder&);
};
using Definitions = std::initializer_list<Definition>;

extern const Definitions integer_instructions, bit_instructions, float_instructions, half_instructions,
    integer_pair_instructions, float_pair_instructions, comparison_instructions, conversion_instructions,
    movement_instructions, control_instructions, warp_instructions, atomic_instructions, async_copy_instructions,
    matrix_instructions, barrier_instructions, mbarrier_instructions, bulk_copy_instructions, warpgroup_instructions;

// cp.async.bulk, which shares its opcode with cp.async.
void decode_bulk_copy(Decoder& d);

void decode_instruction(Builder& builder, const syntax::Operation& operation);

}  // namespace standin
