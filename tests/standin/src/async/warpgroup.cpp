// The instructions of a warpgroup: wgmma and setmaxnreg.
//
// A warp computes its rows of a product when it issues the wgmma, but its registers get them only at its wait, and the
// operands must stay as they are until then.
#include <utility>

#include "instructions/collective.h"
#include "instructions/factors.h"
#include "instructions/instructions.h"
#include "machine/block.h"
#include "machine/tensor_map.h"

namespace standin {
namespace warpgroup {

constexpr u32 rows = warpgroup_warps * warp_rows, max_columns = 256, max_depth = 32, left_registers = 4;

// What a wgmma's modifiers and immediates say. It travels as the bits of a constant operand.
struct Form {
    Factors factors;
    u8 column_groups;  // of 8
    bool has_half_sums : 1, left_is_held : 1, negates : 1, transposes_left : 1, transposes_right : 1;

    u32 columns() const { return 8 * column_groups; }
    u32 sum_registers() const { return columns() / (has_half_sums ? 4 : 2); }
};

// A's place holds its descriptor or its four registers.
enum Position { FormBits, Accumulates, Right, Left, Sums = Left + left_registers };

// Where a matrix lies in shared memory.
struct Descriptor {
    explicit Descriptor(u64 bits)
        : start(field(bits, 0)), leading(field(bits, 16)), stride(field(bits, 32)), first_line(bits >> 49 & 7),
          span(bits >> 62 ? 256 >> (bits >> 62) : 0) {}

    // K-major: the chunk that holds one half of a row of A, or of a column of B.
    u32 along_k(u32 row, u32 half) const {
        if (!span) return placed(row / 8 * stride + row % 8 * chunk_bytes + half * leading);
        return placed(row / 8 * stride + row % 8 * span + half * chunk_bytes);
    }

    // MN-major: the chunk that holds element `k` of a group of eight rows of A, or columns of B.
    u32 across_k(u32 group, u32 k) const {
        if (!span) return placed(group * stride + k % 8 * chunk_bytes + k / 8 * leading);
        u32 across = group * chunk_bytes;
        return placed(across / span * leading + across % span + k % 8 * span + k / 8 * stride);
    }

private:
    static u32 field(u64 bits, int position) { return (bits >> position & 0x3FFF) << 4; }
    u32 placed(u32 offset) const { return swizzled(start + offset, span, first_line); }

    u32 start, leading, stride, first_line, span;
};

// Reads A row by row, or B with its `count` columns side by side.
Matrix read_shared(Thread& t, Multiplication& work, Form form, Position side) {
    bool is_left = side == Left;
    Element element = is_left ? form.factors.left : form.factors.right;
    Descriptor descriptor(operand_of(t, side));
    u32 depth = depth_of(element), count = is_left ? rows : form.columns();
    u32 row_step = is_left ? depth : 1, k_step = is_left ? 1 : count;
    Matrix matrix(count * depth);
    auto read = [&](u32 offset, u32 row, u32 k, u32 step) {
        const u8* bytes = t.access(Space::Shared, t.block->shared.address + offset, chunk_bytes, Access::Read);
        t.block->proxy->start_read(t, offset);
        work.chunks.push_back(offset);
        decode_elements(element, bytes, depth / 2, &matrix[row * row_step + k * k_step], step);
    };
    if (is_left ? form.transposes_left : form.transposes_right) {
        for (u32 group = 0; group < count / 8; group++)
            for (u32 k = 0; k < depth; k++) read(descriptor.across_k(group, k), 8 * group, k, row_step);
    } else {
        for (u32 row = 0; row < count; row++)
            for (u32 half : {0, 1}) read(descriptor.along_k(row, half), row, half * depth / 2, k_step);
    }
    return matrix;
}

u32 warp_in_group(const Thread& t) { return t.read<u32>(slot::warp) % warpgroup_warps; }

// The first warp to get here starts the multiplication, and the others must agree with it.
Multiplication& join(const Lanes& lanes, Form form, u32 number) {
    Thread& t = *lanes[0];
    Warpgroup& group = t.block->warpgroup_of(t);
    u32 committed = t.block->member_of(t).committed;
    auto descriptors = [&](Thread& lane) {
        return std::array{form.left_is_held ? 0 : operand_of(lane, Left), operand_of(lane, Right)};
    };
    if (number == group.retired + group.in_flight.size()) {
        if (t.read<u32>(slot::warp) / warpgroup_warps >= t.block->threads.size() / (warpgroup_warps * warp_size))
            fail("wgmma in a warpgroup of fewer than 128 threads");
        Multiplication& work = group.in_flight.emplace_back(
            Multiplication{t.next - 1, t.collective->operands, descriptors(t), committed});
        if (!form.left_is_held) work.left = read_shared(t, work, form, Left);
        work.right = read_shared(t, work, form, Right);
        if (form.negates)
            for (double& value : work.right) value = -value;
    }
    Multiplication& work = group.multiplication(number);
    if (work.instruction != t.next - 1 || work.group != committed) fail("warps of one warpgroup at different wgmmas");
    for (Thread* lane : lanes)
        if (descriptors(*lane) != work.descriptors) fail("wgmma whose threads give different descriptors");
    return work;
}

// A register that stands for a sum in flight reads as garbage, and names the multiplication and the sum.
constexpr u64 placeholder(u32 number, u32 index) {
    return register_mark::in_flight | u64(u16(number)) << 40 | u64(index) << 32 | u32(garbage_word);
}

constexpr bool is_placeholder(u64 bits) { return register_mark::of(bits) == register_mark::in_flight; }

// How far the placeholder's multiplication is from the oldest in flight.
u32 place_in_flight(const Warpgroup& group, u64 bits) { return u16((bits >> 40) - group.retired); }

u32 sum_behind(const Multiplication::Part& part, u64 bits, u32 lane) {
    return part.sums[u8(bits >> 32) * warp_size + lane];
}

void check_fenced(u64 bits, const Warpgroup::Member& member) {
    u64 mark = register_mark::of(bits);
    if (mark == register_mark::fenced || (mark == register_mark::literal && member.has_fenced)) return;
    fail(is_placeholder(bits) ? "wgmma whose A is a sum that has not been waited for"
                              : "wgmma with no wgmma.fence since its registers were written");
}

// Fills `values` with the bits of the sums' registers, or of the sums in flight that they stand for.
void read_sums(const Lanes& lanes, u32 count, u32* values) {
    Thread& t = *lanes[0];
    Warpgroup& group = t.block->warpgroup_of(t);
    u32 warp = warp_in_group(t), cached_place = ~0u;
    const Multiplication::Part* part = nullptr;
    const Slot* slots = &t.kernel->operand_lists[t.collective->operands + Sums];
    for (u32 lane = 0; lane < warp_size; lane++) {
        for (u32 i = 0; i < count; i++) {
            u64 bits = lanes[lane]->registers[slots[i]];
            if (is_placeholder(bits)) {
                u32 place = place_in_flight(group, bits);
                if (place != std::exchange(cached_place, place)) part = &group.in_flight[place].parts[warp];
                bits = sum_behind(*part, bits, lane);
            } else {
                check_fenced(bits, group.members[warp]);
            }
            values[i * warp_size + lane] = bits;
        }
    }
}

// Updates one warp's sums, which are given as the bits of its registers.
void accumulate(Form form, bool keeps_sums, const double* left, const double* right, u32* values) {
    double sums[warp_rows * max_columns];
    u32 columns = form.columns(), count = form.sum_registers();
    auto each_register = [&](auto visit) {
        for (u32 i = 0; i < count; i++)
            for (u32 lane = 0; lane < warp_size; lane++)
                visit(values[i * warp_size + lane], &sums[sum_position(lane, i << form.has_half_sums, columns)]);
    };
    Sum kind = form.factors.sum;
    auto decode_halves = [](u32& bits, double* sum) { decode_elements(Element::F16, &bits, 2, sum, 1); };
    if (!keeps_sums) std::fill_n(sums, warp_rows * columns, 0.0);
    else if (form.has_half_sums) each_register(decode_halves);
    else each_register([=](u32& bits, double* sum) { *sum = decode_sum(kind, bits); });

    multiply_add(left, right, sums, depth_of(form.factors.left), columns);

    auto half = [](double sum) { return encode_float(format_of(F16), sum, Rounding::Nearest); };
    if (form.has_half_sums) each_register([=](u32& bits, double* sum) { bits = half(sum[1]) << 16 | half(sum[0]); });
    else each_register([=](u32& bits, double* sum) { bits = encode_sum(kind, *sum); });
}

void issue(const Lanes& lanes) {
    Thread& t = *lanes[0];
    Form form = from_bits<Form>(operand_of(t, FormBits));
    Warpgroup::Member& member = t.block->member_of(t);
    u32 number = member.issued++, warp = warp_in_group(t), count = form.sum_registers();
    Multiplication& work = join(lanes, form, number);

    Multiplication::Part part;
    double held[warp_rows * max_depth];
    if (form.left_is_held) {
        for (u32 i = 0; i < left_registers; i++)
            for (Thread* lane : lanes) {
                check_fenced(operand_of(*lane, Left + i), member);
                part.left.push_back(operand_of(*lane, Left + i));
            }
        gather_left(lanes, Left, form.factors.left, held);
    }
    const double* left = form.left_is_held ? held : &work.left[warp * warp_rows * depth_of(form.factors.left)];
    part.sums.resize(count * warp_size);
    read_sums(lanes, count, part.sums.data());
    accumulate(form, from_bits<bool>(operand_of(t, Accumulates)), left, work.right.data(), part.sums.data());
    work.parts[warp] = std::move(part);

    const Slot* slots = &t.kernel->operand_lists[work.operands + Sums];
    for (Thread* lane : lanes)
        for (u32 i = 0; i < count; i++) lane->registers[slots[i]] = placeholder(number, i);
}

u32 take_columns(Decoder& d, Factors factors) {
    std::string depth = "k" + std::to_string(depth_of(factors.left));
    for (u32 columns = 8; columns <= max_columns; columns += factors.sum != Sum::F32 && columns >= 32 ? 16 : 8)
        if (d.take(".m64n" + std::to_string(columns) + depth)) return columns;
    d.fail("A shape that suits the types is required");
}

bool next_choice(Decoder& d, s64 no, s64 yes) {
    s64 value = d.integer();
    if (value != no && value != yes) d.fail("Expected " + std::to_string(no) + " or " + std::to_string(yes));
    return value == yes;
}

void mma_async(Decoder& d) {
    Type sum_type = d.take_type(F32 | S32 | F16);
    Form form{};
    Factors factors = form.factors = take_factors(d, sum_type);
    form.has_half_sums = sum_type == F16;
    if (form.has_half_sums && (factors.left == Element::BF16 || factors.left == Element::TF32))
        d.fail("The types do not multiply");
    if (sum_type == S32 && factors.left != factors.right) d.require(90, 84);
    form.column_groups = take_columns(d, factors) / 8;

    std::vector<Slot> sums, left;
    d.vector(sums, form.sum_registers(), form.has_half_sums ? F16x2 : sum_type, Access::Write);
    form.left_is_held = d.next_is(syntax::Operand::Vector);
    if (form.left_is_held) d.vector(left, left_registers, factors.register_type(), Access::Write);
    for (const auto& registers : {sums, left})
        for (Slot each : registers) d.builder.note_wgmma_register(each);
    if (!form.left_is_held) left.assign(left_registers, d.source(U64));
    Slot right = d.source(U64), accumulates = d.source(Pred);
    if (sum_type != S32) form.negates = next_choice(d, 1, -1) != next_choice(d, 1, -1);
    if (size_of(factors.left) == 2) {
        form.transposes_left = !form.left_is_held && next_choice(d, 0, 1);
        form.transposes_right = next_choice(d, 0, 1);
    }

    u64 form_bits = 0;
    std::memcpy(&form_bits, &form, sizeof form);
    std::vector<Slot> operands{d.builder.constant(form_bits), accumulates, right};
    operands.insert(operands.end(), left.begin(), left.end());
    operands.insert(operands.end(), sums.begin(), sums.end());
    d.builder.note_async_proxy();
    emit_collective(d, "wgmma.mma_async", issue, Collective::Aligned, operands);
}

void fence(const Lanes& lanes) {
    lanes[0]->block->member_of(*lanes[0]).has_fenced = true;
    for (Thread* lane : lanes)
        for (Slot slot : lane->kernel->wgmma_registers)
            if (u64& bits = lane->registers[slot]; !is_placeholder(bits)) bits = register_mark::fenced | u32(bits);
}

void commit(const Lanes& lanes) { lanes[0]->block->member_of(*lanes[0]).committed++; }

// The number of the warp's first multiplication that its wait does not cover.
u32 first_spared(Thread& t) {
    const Warpgroup::Member& member = t.block->member_of(t);
    Warpgroup& group = t.block->warpgroup_of(t);
    u32 number = member.collected;
    while (number < member.issued && group.multiplication(number).group + operand_of(t, 0) < member.committed) number++;
    return number;
}

// A multiplication ends for the four warps at once, so one thread's wait frees its operands in shared memory.
constexpr Condition all_warps_issued{
    "wgmma.wait_group for a wgmma that another warp of the warpgroup never issues",
    [](const Thread& t) {
        const auto& members = t.block->warpgroup_of(t).members;
        return std::all_of(members.begin(), members.end(), [&](auto& each) { return each.issued >= t.awaited; });
    },
    true};

void start_waiting(const Lanes& lanes) {
    u32 end = first_spared(*lanes[0]);
    if (end == lanes[0]->block->member_of(*lanes[0]).collected) return;
    for (Thread* lane : lanes) lane->wait_until(all_warps_issued, end);
}

void check_registers_untouched(const Lanes& lanes, const Multiplication& work) {
    const Slot* slots = &lanes[0]->kernel->operand_lists[work.operands];
    const Multiplication::Part& part = work.parts[warp_in_group(*lanes[0])];
    bool untouched = true;
    for (u32 lane = 0; lane < warp_size; lane++) {
        const u64* registers = lanes[lane]->registers;
        for (u32 i = 0; i < part.left.size() / warp_size; i++)
            untouched &= u32(registers[slots[Left + i]]) == part.left[i * warp_size + lane];
        for (u32 i = 0; i < part.sums.size() / warp_size; i++) untouched &= is_placeholder(registers[slots[Sums + i]]);
    }
    if (untouched) return;
    fail("a register of the wgmma on line " + std::to_string(work.instruction->line) + " was written before its wait");
}

void collect(const Lanes& lanes) {
    Thread& t = *lanes[0];
    Warpgroup& group = t.block->warpgroup_of(t);
    Warpgroup::Member& member = t.block->member_of(t);
    u32 end = first_spared(t), warp = warp_in_group(t);
    if (end == member.collected) return;
    for (; member.collected < end; member.collected++) {
        Multiplication& work = group.multiplication(member.collected);
        check_registers_untouched(lanes, work);
        for (u32 offset : std::exchange(work.chunks, {})) t.block->proxy->finish_read(offset);
    }
    for (u32 lane = 0; lane < warp_size; lane++) {
        for (Slot slot : t.kernel->wgmma_registers) {
            u64& bits = lanes[lane]->registers[slot];
            if (!is_placeholder(bits) || place_in_flight(group, bits) >= end - group.retired) continue;
            bits = sum_behind(group.in_flight[place_in_flight(group, bits)].parts[warp], bits, lane);
        }
    }
    member.has_fenced = false;
    auto has_collected = [&](const Warpgroup::Member& each) { return each.collected > group.retired; };
    while (std::all_of(group.members.begin(), group.members.end(), has_collected))
        group.in_flight.pop_front(), group.retired++;
}

void wgmma(Decoder& d) {
    d.require_sm_90a();
    d.expect(".sync");
    d.expect(".aligned");
    switch (d.expect_one_of({".mma_async", ".fence", ".commit_group", ".wait_group"})) {
    case 0: return mma_async(d);
    case 1: return emit_collective(d, "wgmma.fence", fence, Collective::Aligned, {});
    case 2: return emit_collective(d, "wgmma.commit_group", commit, Collective::Aligned, {});
    }
    Slot spared = d.builder.constant(d.integer());
    for (auto step : {start_waiting, collect})
        emit_collective(d, "wgmma.wait_group", step, Collective::Aligned, {spared});
}

constexpr Condition registers_are_spare{
    "setmaxnreg.inc for registers that no warp gives back",
    [](const Thread& t) { return t.block->member_of(t).registers + t.block->spare_registers >= t.awaited; }, false};

template <bool Increases>
void resize_registers(const Lanes& lanes) {
    Thread& t = *lanes[0];
    u32 wanted = operand_of(t, 0), &own = t.block->member_of(t).registers, &spare = t.block->spare_registers;
    if (Increases ? wanted < own : wanted > own)
        fail(std::string(Increases ? "setmaxnreg.inc" : "setmaxnreg.dec") + " from " + std::to_string(own) + " to " +
             std::to_string(wanted) + " registers");
    if (wanted <= own + spare) return spare += own - wanted, void(own = wanted);
    // Another warp may take the registers first, so the instruction runs again after the wait.
    for (Thread* lane : lanes) lane->next--, lane->wait_until(registers_are_spare, wanted);
}

void setmaxnreg(Decoder& d) {
    if (!d.builder.header().suffix) d.require_sm_90a();
    d.require(90, 80);
    for (const char* modifier : {".sync", ".aligned", ".u32"}) d.expect(modifier);
    bool increases = d.expect_one_of({".dec", ".inc"});
    u64 count = d.integer();
    if (count < 24 || count > 256 || count % 8) d.fail("The count must be a multiple of 8 from 24 to 256");
    d.builder.fix_register_limit();
    emit_collective(d, "setmaxnreg", increases ? resize_registers<true> : resize_registers<false>, Collective::Aligned,
                    {d.builder.constant(count)});
}

}  // namespace warpgroup

const Definitions warpgroup_instructions = {
    {"wgmma", warpgroup::wgmma},
    {"setmaxnreg", warpgroup::setmaxnreg},
};

}  // namespace standin
