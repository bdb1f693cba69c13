#include "instructions/instructions.h"

namespace standin {
namespace {

// `add` and its kin have a definition for each family of types.
Definitions arithmetic_for(const syntax::Operation& operation) {
    for (const std::string& modifier : operation.modifiers) {
        if (modifier == ".s16x2" || modifier == ".u16x2") return integer_pair_instructions;
        if (modifier == ".f32x2") return float_pair_instructions;
        std::optional<Type> type = type_named(modifier);
        if (type && *type & Floats) return float_instructions;
        if (type && *type & Halves) return half_instructions;
    }
    return integer_instructions;
}

const Definition* find_definition(const syntax::Operation& operation) {
    for (Definitions table : {arithmetic_for(operation), bit_instructions, comparison_instructions,
                              conversion_instructions, movement_instructions, control_instructions,
                              warp_instructions, atomic_instructions, async_copy_instructions, matrix_instructions,
                              barrier_instructions, mbarrier_instructions, bulk_copy_instructions,
                              warpgroup_instructions})
        for (const Definition& definition : table)
            if (definition.opcode == operation.opcode) return &definition;
    return nullptr;
}

}  // namespace

void decode_instruction(Builder& builder, const syntax::Operation& operation) {
    Decoder decoder(builder, operation);
    const Definition* definition = find_definition(operation);
    if (!definition) decoder.fail("The stand-in has no definition");
    definition->decode(decoder);
    decoder.finish();
}

}  // namespace standin
