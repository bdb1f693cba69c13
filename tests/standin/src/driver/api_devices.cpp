// Devices and contexts.
#include <cstdio>

#include "driver/queue.h"
#include "machine/thread.h"

using namespace standin;

namespace {

CUcontext handle_of(Context* context) { return reinterpret_cast<CUcontext>(context); }

Context& find_context(CUcontext handle) {
    for (Context& context : driver().contexts)
        if (handle_of(&context) == handle) return context;
    throw CUDA_ERROR_INVALID_CONTEXT;
}

Context& given_or_current(CUcontext handle) {
    check(handle || !context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
    return handle ? find_context(handle) : *context_stack().back();
}

void destroy_contents(Context& context) {
    for (const auto& [address, allocation] : context.allocations) driver().memory.release(address);
    context.allocations.clear();
    context.pool.used = 0;
    for (CUmodule module : driver().modules.owned_by(context)) unload_module(module);
    for (CUstream stream : driver().streams.owned_by(context)) driver().streams.remove(stream);
    for (CUevent event : driver().events.owned_by(context)) driver().events.remove(event);
}

int device_attribute(CUdevice_attribute attribute, CUdevice device) {
    const Architecture& architecture = settings().architecture;
    int reserved_shared_bytes = architecture.number >= 80 ? 1024 : 0;
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return architecture.number / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return architecture.number % 10;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return warp_size;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return max_block_threads;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return architecture.threads_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return max_block_size[0];
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return max_block_size[1];
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return max_block_size[2];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return max_grid_size[0];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return max_grid_size[1];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return max_grid_size[2];
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return default_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return architecture.shared_kib * 1024;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return reserved_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
        return architecture.shared_kib * 1024 + reserved_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return block_registers;
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY: return 64 * 1024;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return device;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 4;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 1 << 20;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1'000'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 64;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS: return 1;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    case CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY: return 0;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return settings().has_pools;
    default: throw CUDA_ERROR_INVALID_VALUE;
    }
}

}  // namespace

CUresult cuDriverGetVersion(int* version) {
    if (!version) return CUDA_ERROR_INVALID_VALUE;
    *version = settings().driver_version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
    return call([&] { put(count, settings().device_count); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    return call([&] { put(device, primary_context(ordinal).device); });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
    return call([&] {
        primary_context(device);
        check(name && length > 0);
        std::snprintf(name, length, "WarpForth stand-in (not a GPU)");
    });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    return call([&] { put(value, device_attribute(attribute, primary_context(device).device)); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
    return call([&] {
        primary_context(device);
        put(bytes, settings().memory_bytes);
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
    return call([&] {
        Context& context = primary_context(device);
        check(!context.fault_reported, context.fault);  // only a new process recovers from a fault
        put(handle, handle_of(&context));
        context.retains++;
    });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return call([&] {
        Context& context = primary_context(device);
        check(context.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
        if (--context.retains == 0) destroy_contents(context);
    });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
    return call([&] { context_stack().push_back(&find_context(handle)); });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
    return call([&] {
        Context& context = given_or_current(nullptr);
        context_stack().pop_back();
        if (handle) *handle = handle_of(&context);
    });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
    return call([&] {
        Context* context = handle ? &find_context(handle) : nullptr;
        if (!context_stack().empty()) context_stack().pop_back();
        if (context) context_stack().push_back(context);
    });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
    return call([&] { put(handle, handle_of(context_stack().empty() ? nullptr : context_stack().back())); });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
    return call([&] { put(device, given_or_current(handle).device); });
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
    return call([&] {
        Context& context = given_or_current(handle);
        check_usable(context);
        wait_for(context, outstanding(context));
    });
}

CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }
CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }
