// The default memory pools and their attributes.
#include "driver/capture.h"

using namespace standin;

namespace {

Context& owner_of(CUmemoryPool handle) {
    for (Context& context : driver().contexts)
        if (reinterpret_cast<CUmemoryPool>(&context.pool) == handle) return context;
    throw CUDA_ERROR_INVALID_VALUE;
}

Pool& find_pool(CUmemoryPool handle) { return owner_of(handle).pool; }

// Null unless the attribute is one of the reuse policies, which are ints where the rest are 64 bits wide.
int* pool_policy(Pool& pool, CUmemPool_attribute attribute) {
    switch (attribute) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES: return &pool.follows_events;
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC: return &pool.reuses_opportunistically;
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES: return &pool.adds_dependencies;
    default: return nullptr;
    }
}

u64 pool_amount(const Pool& pool, CUmemPool_attribute attribute) {
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: return pool.release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: return pool.reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: return pool.most_reserved;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return pool.used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return pool.most_used;
    default: throw CUDA_ERROR_INVALID_VALUE;
    }
}

// A high-water mark can only be reset, and the current amounts cannot be set at all.
void set_pool_amount(Pool& pool, CUmemPool_attribute attribute, u64 value) {
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) pool.release_threshold = value;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && value == 0) pool.most_reserved = pool.reserved;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH && value == 0) pool.most_used = pool.used;
    else throw CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* handle, CUdevice device) {
    return call([&] {
        Context& context = primary_context(device);
        check(settings().has_pools, CUDA_ERROR_NOT_SUPPORTED);
        put(handle, reinterpret_cast<CUmemoryPool>(&context.pool));
    });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* handle, CUdevice device) { return cuDeviceGetDefaultMemPool(handle, device); }

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
    return call([&] {
        Pool& pool = find_pool(handle);
        if (int* policy = pool_policy(pool, attribute)) put(static_cast<int*>(value), *policy);
        else put(static_cast<u64*>(value), pool_amount(pool, attribute));
    });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
    return call([&] {
        Pool& pool = find_pool(handle);
        check(value);
        check_unsafe_call();
        if (int* policy = pool_policy(pool, attribute)) *policy = *static_cast<int*>(value) != 0;
        else set_pool_amount(pool, attribute, *static_cast<u64*>(value));
    });
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* grants, size_t count) {
    return call([&] {
        check(grants);
        check_unsafe_call();
        for (const CUmemAccessDesc* grant = grants; grant < grants + count; grant++) {
            check(grant->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
            check(grant->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE, CUDA_ERROR_NOT_SUPPORTED);
            primary_context(grant->location.id).reach.pools.insert(owner_of(handle).device);
        }
    });
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t kept) {
    return call([&] {
        check_unsafe_call();
        find_pool(handle).trim_to(kept);
    });
}
