// cuGetProcAddress, through which cuda.bindings finds everything else.
#include "driver/state.h"

namespace {

struct EntryPoint {
    std::string_view name;
    void* function;
    int since = 0;  // the CUDA version from which the name means this function
};

// cuda.h renames a function to its current version, such as cuMemAlloc_v2, but not inside the string.
#define ENTRY(name) {#name, reinterpret_cast<void*>(name)}
#define ENTRY_V2(name, since) {#name, reinterpret_cast<void*>(name##_v2), since}
const EntryPoint entry_points[] = {
    ENTRY(cuInit), ENTRY(cuDriverGetVersion), ENTRY(cuGetProcAddress),
    ENTRY(cuGetErrorName), ENTRY(cuGetErrorString),

    ENTRY(cuDeviceGetCount), ENTRY(cuDeviceGet), ENTRY(cuDeviceGetName), ENTRY(cuDeviceGetAttribute),
    ENTRY(cuDeviceTotalMem), ENTRY(cuDeviceCanAccessPeer),

    ENTRY(cuDevicePrimaryCtxRetain), ENTRY(cuDevicePrimaryCtxRelease), ENTRY(cuDevicePrimaryCtxReset),
    {"cuCtxCreate", reinterpret_cast<void*>(cuCtxCreate), 12050},
    ENTRY(cuCtxGetId), ENTRY(cuCtxEnablePeerAccess), ENTRY(cuCtxRecordEvent),
    ENTRY(cuCtxPushCurrent), ENTRY(cuCtxPopCurrent), ENTRY(cuCtxSetCurrent), ENTRY(cuCtxGetCurrent),
    ENTRY(cuCtxGetDevice), ENTRY_V2(cuCtxGetDevice, 13000),
    ENTRY(cuCtxSynchronize), ENTRY_V2(cuCtxSynchronize, 13000),

    ENTRY(cuModuleLoadData), ENTRY(cuModuleLoadDataEx), ENTRY(cuModuleUnload), ENTRY(cuModuleGetFunction),
    ENTRY(cuModuleGetGlobal),
    ENTRY(cuFuncGetAttribute), ENTRY(cuFuncSetAttribute), ENTRY(cuFuncGetParamInfo), ENTRY(cuLaunchKernel),

    ENTRY(cuMemAlloc), ENTRY(cuMemFree), ENTRY(cuMemAllocAsync), ENTRY(cuMemFreeAsync), ENTRY(cuMemGetInfo),
    ENTRY(cuMemHostAlloc), ENTRY(cuMemAllocHost), ENTRY(cuMemFreeHost),

    ENTRY(cuDeviceGetDefaultMemPool), ENTRY(cuDeviceGetMemPool),
    ENTRY(cuMemPoolGetAttribute), ENTRY(cuMemPoolSetAttribute), ENTRY(cuMemPoolSetAccess), ENTRY(cuMemPoolTrimTo),

    ENTRY(cuPointerGetAttribute), ENTRY(cuPointerGetAttributes),
    ENTRY(cuMemGetAddressRange), ENTRY(cuMemHostGetDevicePointer),

    ENTRY(cuMemsetD8), ENTRY(cuMemsetD16), ENTRY(cuMemsetD32),
    ENTRY(cuMemsetD8Async), ENTRY(cuMemsetD16Async), ENTRY(cuMemsetD32Async),
    ENTRY(cuMemcpy), ENTRY(cuMemcpyHtoD), ENTRY(cuMemcpyDtoH), ENTRY(cuMemcpyDtoD),
    ENTRY(cuMemcpyAsync), ENTRY(cuMemcpyHtoDAsync), ENTRY(cuMemcpyDtoHAsync), ENTRY(cuMemcpyDtoDAsync),

    ENTRY(cuStreamCreate), ENTRY(cuStreamDestroy), ENTRY(cuStreamSynchronize), ENTRY(cuStreamQuery),
    ENTRY(cuStreamWaitEvent), ENTRY(cuStreamGetFlags), ENTRY(cuStreamGetDevice),
    ENTRY(cuStreamGetCtx), ENTRY_V2(cuStreamGetCtx, 12050),

    ENTRY(cuEventCreate), ENTRY(cuEventDestroy), ENTRY(cuEventRecord), ENTRY(cuEventSynchronize),
    ENTRY(cuEventQuery), ENTRY(cuEventElapsedTime),
};
#undef ENTRY
#undef ENTRY_V2

}  // namespace

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t,
                          CUdriverProcAddressQueryResult* status) {
    if (!name || !function) return CUDA_ERROR_INVALID_VALUE;
    *function = nullptr;
    if (version > standin::settings().driver_version) return CUDA_ERROR_INVALID_VALUE;
    for (const EntryPoint& entry : entry_points)
        if (entry.name == name && entry.since <= version) *function = entry.function;
    if (status) *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

// NVRTC calls this in any libcuda that it finds, without checking that it is there. The tables are private.
CUresult cuGetExportTable(const void** table, const CUuuid*) {
    if (table) *table = nullptr;
    return CUDA_ERROR_INVALID_VALUE;
}
