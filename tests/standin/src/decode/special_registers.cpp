#include "decode/special_registers.h"

#include "machine/block.h"

namespace standin {
namespace {

u64 cluster_side(const Thread& t, u32 axis) { return t.block->cluster.shape[axis]; }
u64 read_clock(const Thread& t, u32) { return t.block->cluster.read_clock(); }

constexpr ComputedRegister computed_registers[] = {
    {"%cluster_nctaid.", U32, 90, 78, cluster_side},
    {"%cluster_ctaid.", U32, 90, 78,
     [](const Thread& t, u32 axis) { return t.registers[slot::block_index + axis] % cluster_side(t, axis); }},
    {"%clusterid.", U32, 90, 78,
     [](const Thread& t, u32 axis) { return t.registers[slot::block_index + axis] / cluster_side(t, axis); }},
    {"%nclusterid.", U32, 90, 78,
     [](const Thread& t, u32 axis) { return t.registers[slot::grid_size + axis] / cluster_side(t, axis); }},
    {"%cluster_ctarank", U32, 90, 78, [](const Thread& t, u32) -> u64 { return t.block->rank; }},
    {"%cluster_nctarank", U32, 90, 78, [](const Thread& t, u32) { return volume(t.block->cluster.shape); }},
    {"%is_explicit_cluster", Pred, 90, 78, [](const Thread& t, u32) -> u64 { return t.block->cluster.is_explicit; }},
    // The device's clock runs at 1 GHz, so cycles are nanoseconds.
    {"%clock", U32, 0, 0, read_clock},
    {"%clock64", U64, 0, 0, read_clock},
    {"%globaltimer", U64, 0, 0, read_clock},
    {"%globaltimer_lo", U32, 0, 0, read_clock},
    {"%globaltimer_hi", U32, 0, 0, [](const Thread& t, u32) { return read_clock(t, 0) >> 32; }},
};

}  // namespace

std::optional<Slot> special_slot(const std::string& name) {
    if (name == "%laneid") return slot::lane;
    if (name == "%warpid") return slot::warp;
    if (name == "%dynamic_smem_size") return slot::dynamic_shared_size;
    constexpr std::string_view masks[] = {"%lanemask_eq", "%lanemask_lt", "%lanemask_le", "%lanemask_gt",
                                          "%lanemask_ge"};
    for (Slot i = 0; i < std::size(masks); i++)
        if (name == masks[i]) return slot::lane_masks + i;
    constexpr std::pair<std::string_view, Slot> triples[] = {
        {"%tid.", slot::thread_index},  {"%ntid.", slot::block_size},
        {"%ctaid.", slot::block_index}, {"%nctaid.", slot::grid_size},
    };
    for (auto [prefix, x] : triples)
        if (name.compare(0, prefix.size(), prefix) == 0) return x + (name.back() - 'x');
    return std::nullopt;
}

const ComputedRegister* computed_register(const std::string& name) {
    if (name.size() < std::strlen("%clock")) return nullptr;
    std::string_view stem(name.data(), name.size() - (name[name.size() - 2] == '.'));
    for (const ComputedRegister& each : computed_registers)
        if (each.name == stem) return &each;
    return nullptr;
}

}  // namespace standin
