// cuGetProcAddress, through which cuda.bindings finds everything else.
#include "driver/entry_points.h"

#include "driver/state.h"

namespace {

// Wraps an entry point to count its calls.
template <auto function>
struct Counted;

template <class... Arguments, CUresult (*function)(Arguments...)>
struct Counted<function> {
    static inline std::atomic<standin::u64> calls = 0;

    static CUresult call(Arguments... arguments) {
        calls++;
        return function(arguments...);
    }
};

// The older forms that cuda.h does not declare.

CUresult capture_info_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                         const CUgraphNode** dependencies, size_t* dependency_count) {
    return cuStreamGetCaptureInfo(stream, status, id, graph, dependencies, nullptr, dependency_count);
}

CUresult capture_info_v1(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
    return capture_info_v2(stream, status, id, nullptr, nullptr, nullptr);
}

CUresult instantiate_v2(CUgraphExec* executable, CUgraph graph, CUgraphNode*, char*, size_t) {
    return cuGraphInstantiateWithFlags(executable, graph, 0);
}

// cuda.h renames a function to its current version, such as cuMemAlloc_v2, but not inside the string.
#define NAMED(name, function, since) \
    {name, reinterpret_cast<void*>(Counted<function>::call), &Counted<function>::calls, since}
#define ENTRY(name) NAMED(#name, name, 0)
#define ENTRY_V2(name, since) NAMED(#name, name##_v2, since)
const std::vector<standin::EntryPoint> entry_table = {
    ENTRY(cuInit), ENTRY(cuDriverGetVersion), ENTRY(cuGetProcAddress),
    ENTRY(cuGetErrorName), ENTRY(cuGetErrorString),

    ENTRY(cuDeviceGetCount), ENTRY(cuDeviceGet), ENTRY(cuDeviceGetName), ENTRY(cuDeviceGetAttribute),
    ENTRY(cuDeviceTotalMem), ENTRY(cuDeviceCanAccessPeer),

    ENTRY(cuDevicePrimaryCtxRetain), ENTRY(cuDevicePrimaryCtxRelease), ENTRY(cuDevicePrimaryCtxReset),
    NAMED("cuCtxCreate", cuCtxCreate, 12050),
    ENTRY(cuCtxGetId), ENTRY(cuCtxEnablePeerAccess), ENTRY(cuCtxRecordEvent),
    ENTRY(cuCtxPushCurrent), ENTRY(cuCtxPopCurrent), ENTRY(cuCtxSetCurrent), ENTRY(cuCtxGetCurrent),
    ENTRY(cuCtxGetDevice), ENTRY_V2(cuCtxGetDevice, 13000),
    ENTRY(cuCtxSynchronize), ENTRY_V2(cuCtxSynchronize, 13000),

    ENTRY(cuModuleLoadData), ENTRY(cuModuleLoadDataEx), ENTRY(cuModuleUnload), ENTRY(cuModuleGetFunction),
    ENTRY(cuModuleGetGlobal),
    ENTRY(cuFuncGetAttribute), ENTRY(cuFuncSetAttribute), ENTRY(cuFuncGetParamInfo),
    ENTRY(cuLaunchKernel), ENTRY(cuLaunchKernelEx),
    ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor), ENTRY(cuOccupancyMaxActiveClusters),
    ENTRY(cuTensorMapEncodeTiled), ENTRY(cuTensorMapReplaceAddress),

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

    NAMED("cuStreamBeginCapture", cuStreamBeginCapture, 10010), ENTRY(cuStreamEndCapture),
    ENTRY(cuStreamIsCapturing), ENTRY(cuThreadExchangeStreamCaptureMode),
    NAMED("cuStreamGetCaptureInfo", capture_info_v1, 10010), NAMED("cuStreamGetCaptureInfo", capture_info_v2, 11030),
    NAMED("cuStreamGetCaptureInfo", cuStreamGetCaptureInfo, 12030),

    ENTRY(cuGraphCreate), ENTRY(cuGraphDestroy), ENTRY(cuGraphGetNodes), ENTRY(cuGraphNodeGetType),
    NAMED("cuGraphAddKernelNode", cuGraphAddKernelNode, 12000),
    ENTRY(cuGraphAddMemcpyNode), ENTRY(cuGraphAddMemsetNode),
    NAMED("cuGraphInstantiate", instantiate_v2, 10000), ENTRY(cuGraphInstantiateWithFlags),
    ENTRY(cuGraphLaunch), ENTRY(cuGraphExecDestroy),
    ENTRY(cuUserObjectCreate), ENTRY(cuUserObjectRetain), ENTRY(cuUserObjectRelease), ENTRY(cuGraphRetainUserObject),
};
#undef NAMED
#undef ENTRY
#undef ENTRY_V2

}  // namespace

const std::vector<standin::EntryPoint>& standin::entry_points() { return entry_table; }

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t,
                          CUdriverProcAddressQueryResult* status) {
    if (!name || !function) return CUDA_ERROR_INVALID_VALUE;
    *function = nullptr;
    if (version > standin::settings().driver_version) return CUDA_ERROR_INVALID_VALUE;
    for (const standin::EntryPoint& entry : entry_table)
        if (std::strcmp(entry.name, name) == 0 && entry.since <= version) *function = entry.function;
    if (status) *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

// NVRTC calls this in any libcuda that it finds, without checking that it is there. The tables are private.
CUresult cuGetExportTable(const void** table, const CUuuid*) {
    if (table) *table = nullptr;
    return CUDA_ERROR_INVALID_VALUE;
}
