// The tensor cores' instructions. A matrix is spread over a warp's registers: each group of four lanes
// holds a row or column, and each lane two neighbouring elements of it.
#include <algorithm>

#include "instructions/collective.h"
#include "instructions/instructions.h"

namespace standin {
namespace matrix {

void append_vector(Decoder& d, std::vector<Slot>& slots, size_t count, Type type, Access access) {
    const syntax::Operand& vector = d.next_operand();
    if (vector.kind != syntax::Operand::Vector || vector.items.size() != count)
        d.fail("Expected a vector of " + std::to_string(count) + " registers");
    for (const syntax::Operand& item : vector.items)
        slots.push_back(access == Access::Write ? d.destination(item, type) : d.source(item, type));
}

// A lane's operands are the two halves of the row that it loaded, and then its destinations.
template <u32 Count, bool Transposed>
void distribute_rows(const Lanes& lanes) {
    auto element = [&](u32 row, u32 column) -> u32 {
        return u16(operand_of(*lanes[row], column / 4) >> column % 4 * 16);
    };
    for (u32 lane = 0; lane < warp_size; lane++) {
        u32 group = lane / 4, pair = lane % 4 * 2;
        for (u32 matrix = 0; matrix < Count; matrix++) {
            auto half = [&](u32 i) {
                return Transposed ? element(8 * matrix + pair + i, group) : element(8 * matrix + group, pair + i);
            };
            operand_of(*lanes[lane], 2 + matrix) = half(1) << 16 | half(0);
        }
    }
}

template <bool Transposed>
constexpr std::array distributions{distribute_rows<1, Transposed>, distribute_rows<2, Transposed>,
                                   distribute_rows<4, Transposed>};

void ldmatrix(Decoder& d) {
    d.require(75, 65);
    for (const char* modifier : {".sync", ".aligned", ".m8n8", ".b16"}) d.expect(modifier);
    int log_count = d.expect_one_of({".x1", ".x2", ".x4"});
    auto perform = d.take(".trans") ? distributions<true>[log_count] : distributions<false>[log_count];
    Space space = d.take_space();
    if (space != Space::Shared && space != Space::Generic) d.fail("Only shared memory is allowed");
    Slot low = d.builder.temporary(), high = d.builder.temporary();
    std::vector<Slot> operands{low, high};
    append_vector(d, operands, 1 << log_count, B32, Access::Write);
    Address from = d.address(space, Access::Read);

    // On sm_75 even the lanes that supply no row must hold valid addresses.
    u32 rows = d.builder.header().target == 75 ? warp_size : 8 << log_count;
    // A lane reads before the others arrive, because ldmatrix does not order their stores.
    d.emit([=](Thread& t) {
        if (t.read<u32>(slot::lane) >= rows) return;
        if (from.resolved_space(t) != Space::Shared)
            throw Fault{Fault::InvalidAddressSpace, "ldmatrix outside shared memory"};
        const u8* row = t.access(from.space, from.value(t), 16, Access::Read);
        std::memcpy(&t.registers[low], row, 8);
        std::memcpy(&t.registers[high], row + 8, 8);
    });
    emit_collective(d, "ldmatrix", perform, Collective::Aligned, operands);
}

// Where the registers of each matrix start among the operands of D = A * B + C.
enum Fragment { D = 0, A = 4, B = 8, C = 10 };

// The ISA leaves the order and rounding of the sum open. Here it is taken in f64 and rounded once.
template <Type Element>
void multiply_accumulate(const Lanes& lanes) {
    double a[16][16], b[8][16];  // by row and by column, so that k is last in both
    for (u32 lane = 0; lane < warp_size; lane++) {
        u32 group = lane / 4, pair = lane % 4 * 2;
        auto unpack = [&](u32 operand, double* to) {
            u32 bits = operand_of(*lanes[lane], operand);
            for (int i : {0, 1}) to[pair + i] = decode_float(format_of(Element), u16(bits >> 16 * i));
        };
        for (u32 i = 0; i < 4; i++) unpack(A + i, &a[group + i % 2 * 8][i / 2 * 8]);
        for (u32 i = 0; i < 2; i++) unpack(B + i, &b[group][i * 8]);
    }
    for (u32 lane = 0; lane < warp_size; lane++) {
        double sums[4];  // D may name the registers of C in another order
        for (u32 i = 0; i < 4; i++) {
            sums[i] = from_bits<float>(operand_of(*lanes[lane], C + i));
            for (u32 k = 0; k < 16; k++) sums[i] += a[lane / 4 + i / 2 * 8][k] * b[lane % 4 * 2 + i % 2][k];
        }
        for (u32 i = 0; i < 4; i++)
            operand_of(*lanes[lane], D + i) = encode_float(format_of(F32), sums[i], Rounding::Nearest);
    }
}

void mma(Decoder& d) {
    d.require(80, 70);
    for (const char* modifier : {".sync", ".aligned", ".m16n8k16"}) d.expect(modifier);
    const auto& spelling = d.operation.modifiers;
    if (std::find(spelling.begin(), spelling.end(), ".col") < std::find(spelling.begin(), spelling.end(), ".row"))
        d.fail("The layout must be .row.col");
    d.expect(".row");
    d.expect(".col");
    d.take_type(F32);
    Type element = d.take_type(F16 | BF16);
    d.take_type(element);
    d.take_type(F32);
    std::vector<Slot> operands;
    append_vector(d, operands, 4, F32, Access::Write);
    append_vector(d, operands, 4, element == F16 ? F16x2 : BF16x2, Access::Read);
    append_vector(d, operands, 2, element == F16 ? F16x2 : BF16x2, Access::Read);
    append_vector(d, operands, 4, F32, Access::Read);
    emit_collective(d, "mma.sync", element == F16 ? multiply_accumulate<F16> : multiply_accumulate<BF16>,
                    Collective::Aligned, operands);
}

}  // namespace matrix

const Definitions matrix_instructions = {
    {"ldmatrix", matrix::ldmatrix},
    {"mma", matrix::mma},
};

}  // namespace standin
