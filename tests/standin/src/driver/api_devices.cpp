// Devices.
#include <cstdio>

#include "driver/state.h"
#include "machine/thread.h"

using namespace standin;

namespace {

int device_attribute(CUdevice_attribute attribute, CUdevice device) {
    const Architecture& architecture = settings().architecture;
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
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return architecture.reserved_shared_bytes();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return architecture.multiprocessor_shared_bytes();
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return block_registers;
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY: return 64 * 1024;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return device;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return multiprocessor_count;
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
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED: return architecture.number >= 90;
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

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
    return call([&] { put(can, primary_context(device).device != primary_context(peer).device); });
}
