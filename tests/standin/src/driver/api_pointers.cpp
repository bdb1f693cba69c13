// Questions about an address.
#include "driver/state.h"

using namespace standin;

namespace {

// Null for memory that the driver does not know, or that is freed even if its stream has not got there.
std::shared_ptr<Allocation> known_allocation(CUdeviceptr address) {
    std::shared_ptr<Allocation> found = driver().memory.containing(address);
    bool freed = found && found->kind == Allocation::Pooled &&
                 !driver().contexts[found->owner].allocations.count(found->address);
    return freed ? nullptr : found;
}

bool is_reachable(const Allocation& allocation) {
    return !context_stack().empty() && reach_of(*context_stack().back()).covers(allocation);
}

// With no allocation, each attribute gets its null value.
void give_pointer_attribute(void* out, CUpointer_attribute attribute, u64 address, const Allocation* allocation) {
    check(out);
    auto give = [&](auto value) { std::memcpy(out, &value, sizeof value); };
    auto is = [&](Allocation::Kind kind) { return allocation && allocation->kind == kind; };
    Context* owner = allocation ? &driver().contexts[allocation->owner] : nullptr;
    bool belongs_to_device = allocation && allocation->is_stream_ordered();
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(belongs_to_device ? nullptr : owner);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return give(is(Allocation::Pooled) ? &owner->pool : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return give(!allocation ? CUmemorytype() : is(Allocation::Pinned) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(allocation && is_reachable(*allocation) ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return give(is(Allocation::Pinned) ? address : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(allocation ? owner->device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(false);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(allocation ? allocation->address : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(allocation ? allocation->size : 0);
    default: throw CUDA_ERROR_INVALID_VALUE;
    }
}

}  // namespace

CUresult cuPointerGetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
    return call([&] {
        std::shared_ptr<Allocation> allocation = known_allocation(address);
        check(allocation && (attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || allocation->kind == Allocation::Pinned));
        if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
            check(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
            check(is_reachable(*allocation));
        }
        give_pointer_attribute(out, attribute, address, allocation.get());
    });
}

// Unlike the call for one attribute, this one succeeds for any address.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** outs, CUdeviceptr address) {
    return call([&] {
        check(count && attributes && outs);
        std::shared_ptr<Allocation> allocation = known_allocation(address);
        for (unsigned i = 0; i < count; i++) give_pointer_attribute(outs[i], attributes[i], address, allocation.get());
    });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Allocation> allocation = known_allocation(address);
        check(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
        if (base) *base = allocation->address;
        if (size) *size = allocation->size;
    });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned flags) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Allocation> allocation = known_allocation(reinterpret_cast<u64>(pointer));
        check(flags == 0 && allocation && allocation->kind == Allocation::Pinned);
        put(address, reinterpret_cast<u64>(pointer));
    });
}
