// The tensor cores' instructions. A matrix is spread over a warp's registers: each group of four lanes
// holds a row or column, and each lane two neighbouring elements of it.
#include <algorithm>

#include "instructions/collective.h"
#include "instructions/factors.h"
#include "instructions/instructions.h"

namespace standin {
namespace matrix {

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

// What ldmatrix and stmatrix say about their matrices.
struct Tiles {
    int log_count;
    bool is_transposed;
    Space space;
};

Tiles take_tiles(Decoder& d) {
    for (const char* modifier : {".sync", ".aligned", ".m8n8", ".b16"}) d.expect(modifier);
    Tiles tiles{d.expect_one_of({".x1", ".x2", ".x4"}), d.take(".trans"), d.take_space()};
    if (tiles.space != Space::Shared && tiles.space != Space::Generic) d.fail("Only shared memory is allowed");
    return tiles;
}

u8* row_at(Thread& t, Address address, Access access) {
    if (address.resolved_space(t) != Space::Shared)
        throw Fault{Fault::InvalidAddressSpace, "ldmatrix or stmatrix outside shared memory"};
    return t.access(address.space, address.value(t), 16, access);
}

void ldmatrix(Decoder& d) {
    d.require(75, 65);
    auto [log_count, is_transposed, space] = take_tiles(d);
    auto perform = is_transposed ? distributions<true>[log_count] : distributions<false>[log_count];
    Slot low = d.builder.temporary(), high = d.builder.temporary();
    std::vector<Slot> operands{low, high};
    d.vector(operands, 1 << log_count, B32, Access::Write);
    Address from = d.address(space, Access::Read);

    // On sm_75 even the lanes that supply no row must hold valid addresses.
    u32 rows = d.builder.header().target == 75 ? warp_size : 8 << log_count;
    // A lane reads before the others arrive, because ldmatrix does not order their stores.
    d.emit([=](Thread& t) {
        if (t.read<u32>(slot::lane) >= rows) return;
        const u8* row = row_at(t, from, Access::Read);
        std::memcpy(&t.registers[low], row, 8);
        std::memcpy(&t.registers[high], row + 8, 8);
    });
    emit_collective(d, "ldmatrix", perform, Collective::Aligned, operands);
}

// The reverse of distribute_rows. A lane's operands are the halves of the row that it will store, the count of
// matrices, and then its sources.
template <bool Transposed>
void collect_rows(const Lanes& lanes) {
    u16 rows[warp_size][8] = {};
    for (u32 lane = 0; lane < warp_size; lane++) {
        u32 group = lane / 4, pair = lane % 4 * 2;
        for (u32 matrix = 0; matrix < operand_of(*lanes[lane], 2); matrix++)
            for (u32 i : {0, 1})
                (Transposed ? rows[8 * matrix + pair + i][group] : rows[8 * matrix + group][pair + i]) =
                    operand_of(*lanes[lane], 3 + matrix) >> 16 * i;
    }
    for (u32 lane = 0; lane < warp_size; lane++)
        for (u32 half : {0, 1}) std::memcpy(&operand_of(*lanes[lane], half), &rows[lane][4 * half], 8);
}

void stmatrix(Decoder& d) {
    d.require(90, 78);
    Tiles tiles = take_tiles(d);
    u32 count = 1 << tiles.log_count;
    Address to = d.address(tiles.space, Access::Write);
    Slot low = d.builder.temporary(), high = d.builder.temporary();
    std::vector<Slot> operands{low, high, d.builder.constant(count)};
    d.vector(operands, count, B32, Access::Read);
    emit_collective(d, "stmatrix", tiles.is_transposed ? collect_rows<true> : collect_rows<false>, Collective::Aligned,
                    operands);
    // A lane writes after the others have left, because stmatrix does not order their loads.
    d.emit([=](Thread& t) {
        if (t.read<u32>(slot::lane) >= 8 * count) return;
        u8* row = row_at(t, to, Access::Write);
        std::memcpy(row, &t.registers[low], 8);
        std::memcpy(row + 8, &t.registers[high], 8);
    });
}

// Where the registers of each matrix start among the operands of D = A * B + C. The constants with the types follow.
enum Fragment { D = 0, A = 4, B = 8, C = 10, LeftType = 14, RightType, SumType };

void multiply_accumulate(const Lanes& lanes) {
    constexpr u32 columns = 8, max_depth = 32;
    Element left_type = Element(operand_of(*lanes[0], LeftType));
    Element right_type = Element(operand_of(*lanes[0], RightType));
    Sum kind = Sum(operand_of(*lanes[0], SumType));
    u32 depth = depth_of(left_type);
    double left[warp_rows * max_depth], right[max_depth * columns], sums[warp_rows * columns];
    gather_left(lanes, A, left_type, left);
    for (u32 column = 0; column < columns; column++) {
        u32 words[8];
        for (u32 i = 0; i < 8; i++) words[i] = operand_of(*lanes[4 * column + i % 4], B + i / 4);
        decode_elements(right_type, words, depth, right + column, columns);
    }
    for (u32 lane = 0; lane < warp_size; lane++)
        for (u32 i = 0; i < 4; i++)
            sums[sum_position(lane, i, columns)] = decode_sum(kind, operand_of(*lanes[lane], C + i));
    multiply_add(left, right, sums, depth, columns);
    for (u32 lane = 0; lane < warp_size; lane++)
        for (u32 i = 0; i < 4; i++)
            operand_of(*lanes[lane], D + i) = encode_sum(kind, sums[sum_position(lane, i, columns)]);
}

void mma(Decoder& d) {
    d.require(80, 70);
    for (const char* modifier : {".sync", ".aligned"}) d.expect(modifier);
    const auto& spelling = d.operation.modifiers;
    if (std::find(spelling.begin(), spelling.end(), ".col") < std::find(spelling.begin(), spelling.end(), ".row"))
        d.fail("The layout must be .row.col");
    d.expect(".row");
    d.expect(".col");
    Type sum_type = d.take_type(F32 | S32);
    Factors factors = take_factors(d, sum_type);
    d.take_type(sum_type);
    if (factors.left == Element::E4M3 || factors.left == Element::E5M2) d.require(89, 84);
    d.expect(".m16n8k" + std::to_string(depth_of(factors.left)));
    std::vector<Slot> operands;
    d.vector(operands, 4, sum_type, Access::Write);
    d.vector(operands, 4, factors.register_type(), Access::Read);
    d.vector(operands, 2, factors.register_type(), Access::Read);
    d.vector(operands, 4, sum_type, Access::Read);
    for (u32 constant : {u32(factors.left), u32(factors.right), u32(factors.sum)})
        operands.push_back(d.builder.constant(constant));
    emit_collective(d, "mma.sync", multiply_accumulate, Collective::Aligned, operands);
}

}  // namespace matrix

const Definitions matrix_instructions = {
    {"ldmatrix", matrix::ldmatrix},
    {"stmatrix", matrix::stmatrix},
    {"mma", matrix::mma},
};

}  // namespace standin
