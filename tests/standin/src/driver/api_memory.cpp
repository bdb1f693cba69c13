// Allocating and freeing: device memory at once or in a stream's order, and pinned host memory.
#include "driver/capture.h"

using namespace standin;

namespace {

u64 free_bytes(const Context& context) {
    u64 free = settings().memory_bytes;
    for (const Context& each : driver().contexts)
        for (const auto& [address, allocation] : each.allocations)
            if (each.device == context.device && allocation->kind != Allocation::Pinned) free -= allocation->size;
    return free;
}

std::shared_ptr<Allocation> allocate(Context& context, size_t size, Allocation::Kind kind) {
    check_unsafe_call();
    check(kind == Allocation::Pinned || size <= free_bytes(context), CUDA_ERROR_OUT_OF_MEMORY);
    std::shared_ptr<Allocation> allocation = driver().memory.allocate(context.number, size, kind);
    if (kind == Allocation::Pooled) context.pool.take(size);
    driver().activity[kind == Allocation::Pinned ? "host_allocations" : "allocations"]++;
    return context.allocations[allocation->address] = allocation;
}

// The allocation that starts at `address`, and that the caller may free.
std::shared_ptr<Allocation> freeable(u64 address, bool pinned) {
    std::shared_ptr<Allocation> allocation = driver().memory.containing(address);
    check(allocation && (allocation->kind == Allocation::Pinned) == pinned);
    const auto& unfreed = driver().contexts[allocation->owner].allocations;
    check(unfreed.count(address));
    return unfreed.at(address);
}

// Takes it off the books. The memory itself lasts until it is released.
void disown(const Allocation& allocation) {
    Context& owner = driver().contexts[allocation.owner];
    check(owner.allocations.erase(allocation.address));
    if (allocation.kind == Allocation::Pooled) owner.pool.used -= allocation.size;
    driver().activity[allocation.kind == Allocation::Pinned ? "host_frees" : "frees"]++;
}

// A graph's allocation keeps its address for the next launch.
void release_memory(Allocation& allocation) {
    if (allocation.kind == Allocation::InGraph) allocation.reached = false;
    else driver().memory.release(allocation.address);
}

// The address stays reserved until no graph can allocate it again and the caller has nothing to free.
CUdeviceptr capture_allocation(Stream& stream, size_t size) {
    Context& owner = primary_context(stream.context->device);
    check(size <= free_bytes(owner), CUDA_ERROR_OUT_OF_MEMORY);
    std::shared_ptr<Allocation> allocation(driver().memory.allocate(owner.number, size, Allocation::InGraph).get(),
                                           [](Allocation* unused) { driver().memory.release(unused->address); });
    auto task = [allocation] {
        allocation->storage.refill_with_garbage();
        allocation->reached = true;
    };
    capture_node(stream, {CU_GRAPH_NODE_TYPE_MEM_ALLOC, task, {allocation}});
    return allocation->address;
}

void capture_free(Stream& stream, CUdeviceptr address) {
    const Graph& graph = *driver().graphs[stream.capture->graph];
    for (const auto& allocation : graph.memory_of(CU_GRAPH_NODE_TYPE_MEM_ALLOC)) {
        if (allocation->address != address) continue;
        check(!graph.memory_of(CU_GRAPH_NODE_TYPE_MEM_FREE).count(allocation));
        auto task = [allocation] { release_memory(*allocation); };
        return capture_node(stream, {CU_GRAPH_NODE_TYPE_MEM_FREE, task, {allocation}});
    }
    // The real driver can also free another graph's allocation, but no other memory.
    std::shared_ptr<Allocation> other = driver().memory.containing(address);
    check(other && other->address == address && other->kind == Allocation::InGraph);
    throw CUDA_ERROR_NOT_SUPPORTED;
}

CUresult free_now(u64 address, bool pinned) {
    return call_in_context([&](Context&) {
        check_unsafe_call();
        if (address == 0) return;
        std::shared_ptr<Allocation> allocation = freeable(address, pinned);
        Context& owner = driver().contexts[allocation->owner];
        // The driver does not wait for the users of a pool's memory, and only might for those of other device memory.
        if (pinned) wait_for(owner, outstanding(owner));
        else if (allocation->kind == Allocation::Plain) driver().activity["synchronisations"]++;
        disown(*allocation);
        release_memory(*allocation);
    });
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
    return call_in_context([&](Context& context) {
        check(address && size > 0);
        *address = allocate(context, size, Allocation::Plain)->address;
    });
}

CUresult cuMemFree(CUdeviceptr address) { return free_now(address, false); }

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream handle) {
    return call_on_stream(handle, [&](Context&, const std::shared_ptr<Stream>& stream) {
        check(settings().has_pools, CUDA_ERROR_NOT_SUPPORTED);
        put(address, 0);
        if (size == 0) return;
        if (stream->capture) return put(address, capture_allocation(*stream, size));
        auto allocation = allocate(primary_context(stream->context->device), size, Allocation::Pooled);
        submit(stream, [allocation] { allocation->reached = true; });
        *address = allocation->address;
    });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
    return call_on_stream(handle, [&](Context&, const std::shared_ptr<Stream>& stream) {
        check(settings().has_pools, CUDA_ERROR_NOT_SUPPORTED);
        if (address == 0) return;
        if (stream->capture) return capture_free(*stream, address);
        check_unsafe_call();
        std::shared_ptr<Allocation> allocation = freeable(address, false);
        disown(*allocation);
        submit(stream, [allocation] { release_memory(*allocation); });
    });
}

// With unified addressing all pinned memory is portable and mapped, whatever the flags say.
CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
    constexpr unsigned known = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    return call_in_context([&](Context& context) {
        check(pointer && !(flags & ~known));
        *pointer = size ? allocate(context, size, Allocation::Pinned)->data : nullptr;
    });
}

CUresult cuMemAllocHost(void** pointer, size_t size) { return cuMemHostAlloc(pointer, size, 0); }
CUresult cuMemFreeHost(void* pointer) { return free_now(reinterpret_cast<u64>(pointer), true); }

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    return call_in_context([&](Context& context) {
        put(free, free_bytes(context));
        put(total, settings().memory_bytes);
    });
}
