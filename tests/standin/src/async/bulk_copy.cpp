// cp.async.bulk: the copy engine's transfers between global and shared memory, of bytes or of a tensor's box.
#include <utility>

#include "instructions/instructions.h"
#include "machine/block.h"
#include "machine/tensor_map.h"

namespace standin {
namespace bulk_copy {

// One chunk of shared memory, and its bytes in global memory: fewer than 16 at a tensor's edge, and none past it.
struct Piece {
    u32 offset, size;
    u8* global;
};

struct Transfer {
    std::vector<Piece> pieces;
    bool fills_with_nan = false, rounds_to_tf32 = false;
};

// The side of a copy that is in global memory.
struct Source {
    Address address;  // of the bytes, or of the tensor map
    u32 rank;         // 0 for plain bytes
    u32 operands;     // where the coordinates, or the count of bytes, start in Kernel::operand_lists

    u32 operand(const Thread& t, u32 index) const { return t.read<u32>(t.kernel->operand_lists[operands + index]); }
};

TensorMap read_map(Thread& t, Address at) {
    Space space = at.resolved_space(t);
    if (space != Space::Param && space != Space::Const && space != Space::Global)
        throw Fault{Fault::InvalidAddressSpace, "tensor map in " + name_of(space) + " memory"};
    TensorMap map;
    std::memcpy(&map, t.access(at.space, at.value(t), 128, 64, Access::Read), sizeof map);
    if (map.signature != TensorMap::encoded) fail("tensor map that the driver did not encode");
    return map;
}

Transfer plan_bytes(Thread& t, Source source, u32 offset, Access access) {
    u32 size = source.operand(t, 0);
    if (size % chunk_bytes) fail("bulk copy of a size that is not a multiple of 16");
    Transfer transfer;
    u8* bytes = size ? t.access(Space::Global, source.address.value(t), size, chunk_bytes, access) : nullptr;
    for (u32 at = 0; at < size; at += chunk_bytes) transfer.pieces.push_back({offset + at, chunk_bytes, bytes + at});
    return transfer;
}

Transfer plan_box(Thread& t, Source source, u32 offset, Access access) {
    TensorMap map = read_map(t, source.address);
    if (map.rank != source.rank) fail("bulk copy whose rank is not its tensor map's");
    s64 element = map.strides[0], row_bytes = map.box[0] * element, length = map.lengths[0] * element;
    if (map.swizzle_bytes && row_bytes != map.swizzle_bytes) fail("box whose rows are narrower than its swizzle");
    s64 corner[max_tensor_rank];
    u32 sides[max_tensor_rank], rows = 1;
    for (u32 axis = 0; axis < map.rank; axis++) {
        corner[axis] = s32(source.operand(t, axis));
        if (access == Access::Write && corner[axis] < 0) fail("bulk store at a negative coordinate");
        sides[axis] = align_up(map.box[axis], map.steps[axis]) / map.steps[axis];
        if (axis && (rows *= sides[axis]) * row_bytes > s64(t.block->shared.size))
            fail("box larger than shared memory");
    }
    s64 left = corner[0] * element;
    if (left % chunk_bytes) throw Fault{Fault::MisalignedAddress, "box that does not start on 16 bytes of its tensor"};

    Transfer transfer{{}, map.fills_with_nan, map.rounds_to_tf32};
    transfer.pieces.reserve(rows * row_bytes / chunk_bytes);
    for (u32 row = 0; row < rows; row++) {
        u64 start = map.address;
        bool is_inside = true;
        for (u32 axis = 1, rest = row; axis < map.rank; rest /= sides[axis++]) {
            s64 index = corner[axis] + rest % sides[axis] * map.steps[axis];
            is_inside &= index >= 0 && index < map.lengths[axis];
            start += index * map.strides[axis];
        }
        for (s64 at = left; at < left + row_bytes; at += chunk_bytes, offset += chunk_bytes) {
            u32 size = is_inside && at >= 0 ? std::clamp<s64>(length - at, 0, chunk_bytes) : 0;
            u8* global = size ? t.access(Space::Global, start + at, size, chunk_bytes, access) : nullptr;
            transfer.pieces.push_back({swizzled(offset, map.swizzle_bytes), size, global});
        }
    }
    return transfer;
}

// `access` is what the copy does to global memory.
Transfer plan(Thread& t, Source source, Space space, u32 shared, Access access) {
    t.access(space, shared, 1, source.rank ? 128 : chunk_bytes, Access::Read);
    Transfer transfer = (source.rank ? plan_box : plan_bytes)(t, source, shared % block_window, access);
    for (const Piece& piece : transfer.pieces)
        if (piece.offset + chunk_bytes > t.block->shared.size)
            throw Fault{Fault::IllegalAddress, "bulk copy past the end of shared memory"};
    return transfer;
}

void round_to_tf32(u8* chunk, u32 size) {
    for (u32 at = 0; at < size; at += 4) {
        float value;
        std::memcpy(&value, chunk + at, 4);
        u32 bits = encode_float(tf32, value, Rounding::Nearest) << tf32_unused_bits;
        std::memcpy(chunk + at, &bits, 4);
    }
}

// The destination holds garbage until the copy lands.
void start_load(Thread& t, const Transfer& transfer, Mbarrier barrier) {
    barrier.check_initialised();
    Block& block = *barrier.block;
    for (const Piece& piece : transfer.pieces) {
        block.proxy->start_write(t, piece.offset);
        std::memset(block.shared.data + piece.offset, garbage_byte, chunk_bytes);
    }
    auto land = [&block, transfer, barrier]() mutable {
        for (const Piece& piece : transfer.pieces) {
            u8* to = block.shared.data + piece.offset;
            std::memset(to, transfer.fills_with_nan ? 0xFF : 0, chunk_bytes);
            std::copy_n(piece.global, piece.size, to);
            if (transfer.rounds_to_tf32) round_to_tf32(to, piece.size);
            block.proxy->finish_write(piece.offset);
        }
        barrier.complete_bytes(transfer.pieces.size() * chunk_bytes);
    };
    block.deliveries.push_back({barrier, std::move(land), &t, t.next - 1, true});
}

void start_store(Thread& t, const Transfer& transfer) {
    BulkStore store{&t, t.next - 1, t.bulk_groups, {}, {}};
    for (const Piece& piece : transfer.pieces) {
        t.block->proxy->start_read(t, piece.offset);
        store.chunks.push_back(piece.offset);
        if (!piece.size) continue;
        store.pieces.push_back({piece.global, piece.size, {}});
        std::memcpy(store.pieces.back().bytes, t.block->shared.data + piece.offset, chunk_bytes);
    }
    t.block->stores.push_back(std::move(store));
}

// Plain bytes have their count after the copy's other address, so `take_size` reads it later.
Source next_source(Decoder& d, u32 rank, Access access) {
    if (!rank) return {d.address(Space::Global, access), 0, 0};
    const syntax::Operand& operand = d.next_operand();
    if (operand.items.size() != rank) d.fail("Expected " + std::to_string(rank) + " coordinates");
    std::vector<Slot> coordinates;
    for (const syntax::Operand& item : operand.items) coordinates.push_back(d.source(item, S32));
    return {d.address(operand, Space::Generic, Access::Read), rank, d.builder.operand_list(coordinates)};
}

void take_size(Decoder& d, Source& source) {
    if (!source.rank) source.operands = d.builder.operand_list({d.source(U32)});
}

void take_cache_policy(Decoder& d) {
    if (d.take(".L2::cache_hint")) d.source(B64);
}

void load(Decoder& d, u32 rank, Space space) {
    if (space == Space::Shared) d.require(90, 86);
    d.expect(".mbarrier::complete_tx::bytes");
    Address to = d.address(space, Access::Write);
    Source source = next_source(d, rank, Access::Read);
    take_size(d, source);
    Address signal = d.address(space, Access::Write);
    bool is_multicast = space == Space::Cluster && d.take(".multicast::cluster");
    Slot ranks = is_multicast ? d.source(B16) : slot::sink;
    take_cache_policy(d);
    // The closure has no room for two more addresses.
    Slot destination = d.builder.temporary(), barrier = d.builder.temporary();
    d.emit([=](Thread& t) { t.write(destination, to.value(t)), t.write(barrier, signal.value(t)); });
    d.emit([source, destination, barrier, ranks, space, is_multicast](Thread& t) {
        u32 shared = t.read<u32>(destination), signalled = t.read<u32>(barrier);
        if (shared / block_window != signalled / block_window) fail("bulk copy whose mbarrier is in another block");
        Transfer transfer = plan(t, source, space, shared, Access::Read);
        u32 mask = is_multicast ? t.read<u16>(ranks) : 1 << shared / block_window;
        if (!mask || mask >> t.block->cluster.blocks.size())
            fail("multicast to no block, or to one outside the cluster");
        for (u32 each = 0; mask >> each; each++)
            if (mask >> each & 1) start_load(t, transfer, {t, space, each * block_window + signalled % block_window});
    });
}

void store(Decoder& d, u32 rank) {
    d.expect(".bulk_group");
    Source target = next_source(d, rank, Access::Write);
    Address from = d.address(Space::Shared, Access::Read);
    take_size(d, target);
    take_cache_policy(d);
    d.emit([=](Thread& t) { start_store(t, plan(t, target, Space::Shared, from.value(t), Access::Write)); });
}

constexpr Condition stores_finish{"a wait for bulk stores", [](const Thread&) { return true; }, true};

// With .read the stores only let go of shared memory, and their writes land at a later wait or at the block's end.
void wait_group(Decoder& d) {
    bool only_reads = d.take(".read");
    auto is_covered = [spared = d.integer()](const Thread& t, const BulkStore& store) {
        return store.issuer == &t && store.group + spared < t.bulk_groups;
    };
    d.emit([=](Thread& t) {
        for (const BulkStore& store : t.block->stores)
            if (is_covered(t, store)) t.wait_until(stores_finish, 0);
    });
    d.emit([=](Thread& t) {
        std::deque<BulkStore>& stores = t.block->stores;
        for (BulkStore& store : stores) {
            if (!is_covered(t, store)) continue;
            for (u32 offset : std::exchange(store.chunks, {})) t.block->proxy->finish_read(offset);
            if (!only_reads) store.write();
        }
        auto is_done = [&](const BulkStore& store) { return !only_reads && is_covered(t, store); };
        stores.erase(std::remove_if(stores.begin(), stores.end(), is_done), stores.end());
    });
}

// There are no caches to fill, so a prefetch is only checked.
void prefetch_to_l2(Decoder& d, u32 rank) {
    d.expect(".L2");
    d.expect(".global");
    Source source = next_source(d, rank, Access::Read);
    take_size(d, source);
    take_cache_policy(d);
    if (rank) d.emit([=](Thread& t) { read_map(t, source.address); });
}

void prefetch(Decoder& d) {
    Space space = d.take_space();
    Address at = d.address(space, Access::Read);
    if (!d.take(".tensormap")) return void(d.expect_one_of({".L1", ".L2"}));
    d.require(90, 80);
    if (space != Space::Generic && space != Space::Param && space != Space::Const)
        d.fail("The " + name_of(space) + " space is not allowed");
    d.emit([=](Thread& t) { read_map(t, at); });
}

}  // namespace bulk_copy

void decode_bulk_copy(Decoder& d) {
    d.require(90, 80);
    if (d.take(".commit_group")) return d.emit([](Thread& t) { t.bulk_groups++; });
    if (d.take(".wait_group")) return bulk_copy::wait_group(d);
    u32 rank = d.take(".tensor") ? 1 + d.expect_one_of({".1d", ".2d", ".3d", ".4d", ".5d"}) : 0;
    if (rank) d.take(".tile");
    if (d.take(".prefetch")) return bulk_copy::prefetch_to_l2(d, rank);
    d.builder.note_async_proxy();
    Space to = d.take_first_space(), from = d.take_first_space();
    if (to == Space::Global && from == Space::Shared) bulk_copy::store(d, rank);
    else if (from == Space::Global && (to == Space::Shared || to == Space::Cluster)) bulk_copy::load(d, rank, to);
    else d.fail("Only copies between global and shared memory are supported");
}

const Definitions bulk_copy_instructions = {
    {"prefetch", bulk_copy::prefetch},
};

}  // namespace standin
