// Functions' attributes, and launching them.
#include <algorithm>

#include "driver/capture.h"
#include "machine/scheduler.h"

using namespace standin;

namespace {

// The most threads that the kernel's own directives allow.
u64 declared_max_threads(const Kernel& kernel) {
    std::optional<Dimensions> bound = kernel.required_block ? kernel.required_block : kernel.max_block;
    return std::min<u64>(bound ? volume(*bound) : max_block_threads, max_block_threads);
}

// The launch's own shape of cluster, if it gives one.
std::optional<Dimensions> cluster_attribute(const CUlaunchConfig& config) {
    check(config.attrs || !config.numAttrs);
    std::optional<Dimensions> shape;
    for (const CUlaunchAttribute* each = config.attrs; each != config.attrs + config.numAttrs; each++) {
        if (each->id == CU_LAUNCH_ATTRIBUTE_IGNORE) continue;
        check(settings().architecture.number >= 90, CUDA_ERROR_NOT_SUPPORTED);
        if (each->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE) continue;  // only a hint
        check(each->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CUDA_ERROR_NOT_SUPPORTED);
        shape = {each->value.clusterDim.x, each->value.clusterDim.y, each->value.clusterDim.z};
    }
    return shape;
}

std::optional<Dimensions> cluster_shape(const Kernel& kernel, std::optional<Dimensions> asked, Dimensions grid) {
    constexpr u32 portable_blocks = 8;
    auto require = [](bool condition) { check(condition, CUDA_ERROR_INVALID_CLUSTER_SIZE); };
    std::optional<Dimensions> shape = asked ? asked : kernel.required_cluster;
    require(shape || !kernel.needs_cluster);
    if (!shape) return shape;
    require(*shape == kernel.required_cluster.value_or(*shape) && volume(*shape) <= portable_blocks);
    require(!kernel.max_cluster_blocks || volume(*shape) <= kernel.max_cluster_blocks);
    for (int axis = 0; axis < 3; axis++) require((*shape)[axis] && grid[axis] % (*shape)[axis] == 0);
    return shape;
}

// Registers count only for a kernel with setmaxnreg, since nothing here says how many the others need.
u64 resident_blocks(const Function& function, u64 threads, u64 dynamic_shared_bytes) {
    constexpr u64 most = 32;
    const Architecture& architecture = settings().architecture;
    check(threads > 0);
    if (dynamic_shared_bytes > u64(function.max_dynamic_shared_bytes)) return 0;
    threads = align_up(threads, warp_size);
    u64 shared_bytes = function.kernel.shared_bytes + dynamic_shared_bytes + architecture.reserved_shared_bytes();
    return std::min({most, architecture.threads_per_multiprocessor / threads,
                     architecture.multiprocessor_shared_bytes() / std::max<u64>(shared_bytes, 1),
                     block_registers / (threads * std::max(function.kernel.register_limit, 1u))});
}

int function_attribute(const Function& function, CUfunction_attribute attribute) {
    u32 fitting_threads = settings().max_function_threads;
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return std::min<u64>(declared_max_threads(function.kernel), fitting_threads);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:  // no registers are allocated: this only agrees with the thread limit
        if (function.kernel.register_limit) return std::min(function.kernel.register_limit, 255u);
        return std::min(block_registers / fitting_threads / 8 * 8, 255u);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return function.kernel.shared_bytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return function.kernel.local_bytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return function.module->constants->size;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function.max_dynamic_shared_bytes;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return settings().architecture.number;
    default: throw CUDA_ERROR_INVALID_VALUE;
    }
}

void check_limits(const Function& function, const Launch& launch) {
    for (int axis = 0; axis < 3; axis++) {
        check(launch.grid[axis] >= 1 && launch.grid[axis] <= max_grid_size[axis]);
        check(launch.block[axis] >= 1 && launch.block[axis] <= max_block_size[axis]);
    }
    check(volume(launch.block) <= declared_max_threads(function.kernel));
    check(launch.block == function.kernel.required_block.value_or(launch.block));
    check(launch.dynamic_shared_bytes <= u32(function.max_dynamic_shared_bytes));
    check(volume(launch.block) <= settings().max_function_threads, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    check(volume(launch.block) * function.kernel.register_limit <= block_registers, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
}

std::vector<u8> gather_parameters(const Kernel& kernel, void** pointers) {
    std::vector<u8> bytes(kernel.parameter_bytes, garbage_byte);
    for (size_t i = 0; i < kernel.parameters.size(); i++) {
        check(pointers && pointers[i]);
        std::memcpy(&bytes[kernel.parameters[i].offset], pointers[i], kernel.parameters[i].size);
    }
    return bytes;
}

// `extra` is a list of keys and values, which gives the parameters already laid out.
std::vector<u8> packed_parameters(const Kernel& kernel, void** extra) {
    const u8* buffer = nullptr;
    const size_t* size = nullptr;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<u8*>(extra[1]);
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<size_t*>(extra[1]);
        else throw CUDA_ERROR_INVALID_VALUE;
    }
    check(buffer && size && *size == kernel.parameter_bytes);
    return {buffer, buffer + *size};
}

// Runs on the stream's thread, without the driver's lock.
void run_launch(const Function& function, Launch launch, const Reach& reach) {
    Context& context = *function.context;
    Region constants{function.module->constants->data, 0, function.module->constants->size};
    Output output;
    std::exception_ptr fault;
    try {
        run_grid(function.kernel, launch, {driver().memory, reach}, constants, output);
    } catch (const Fault&) {
        fault = std::current_exception();
    }
    std::lock_guard lock(driver().mutex);
    context.output.printed += output.printed;
    context.output.assertions += output.assertions;
    if (fault) std::rethrow_exception(fault);
}

Node kernel_node(Context& context, const CUDA_KERNEL_NODE_PARAMS& given, std::optional<Dimensions> cluster = {}) {
    std::shared_ptr<Function> function = driver().functions[given.func];
    check(function->context == &context, CUDA_ERROR_INVALID_HANDLE);
    check(!given.kernelParams || !given.extra);
    const Kernel& kernel = function->kernel;
    Launch launch{{given.gridDimX, given.gridDimY, given.gridDimZ},
                  {given.blockDimX, given.blockDimY, given.blockDimZ},
                  given.sharedMemBytes,
                  given.extra ? packed_parameters(kernel, given.extra) : gather_parameters(kernel, given.kernelParams)};
    check_limits(*function, launch);
    launch.cluster = cluster_shape(kernel, cluster, launch.grid);
    // The constants are released when the module is unloaded, so they stand for its code too.
    return {CU_GRAPH_NODE_TYPE_KERNEL,
            [function, launch, reach = reach_of(context)] { run_launch(*function, launch, reach); },
            {function->module->constants}};
}

}  // namespace

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
    return call_in_context([&](Context&) { put(value, function_attribute(*driver().functions[handle], attribute)); });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Function> function = driver().functions[handle];
        if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
            return check(value >= -1 && value <= 100);  // only a hint
        check(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0);
        check(function->kernel.shared_bytes + value <= u64(settings().architecture.shared_kib) * 1024);
        function->max_dynamic_shared_bytes = value;
    });
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t* offset, size_t* size) {
    return call_in_context([&](Context&) {
        const auto& parameters = driver().functions[handle]->kernel.parameters;
        check(index < parameters.size());
        put(offset, parameters[index].offset);
        if (size) *size = parameters[index].size;
    });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void** parameters, void** extra) {
    if (!config) return CUDA_ERROR_INVALID_VALUE;
    return call_on_stream(config->hStream, [&](Context& context, const std::shared_ptr<Stream>& stream) {
        check(stream->context == &context, CUDA_ERROR_INVALID_HANDLE);
        Node node = kernel_node(context,
                                {handle, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                                 config->blockDimY, config->blockDimZ, config->sharedMemBytes, parameters, extra,
                                 nullptr, nullptr},
                                cluster_attribute(*config));
        if (stream->capture) return capture_node(*stream, std::move(node));
        submit(stream, std::move(node.task));
        stream->launches++;
        driver().activity["launches"]++;
    });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** extra) {
    CUlaunchConfig config{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, nullptr, 0};
    return cuLaunchKernelEx(&config, handle, parameters, extra);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* count, CUfunction handle, int threads, size_t shared_bytes) {
    return call_in_context([&](Context&) {
        put(count, resident_blocks(*driver().functions[handle], std::max(threads, 0), shared_bytes));
    });
}

CUresult cuOccupancyMaxActiveClusters(int* count, CUfunction handle, const CUlaunchConfig* config) {
    return call_in_context([&](Context&) {
        check(config);
        const Function& function = *driver().functions[handle];
        std::optional<Dimensions> shape = cluster_shape(function.kernel, cluster_attribute(*config),
                                                        {config->gridDimX, config->gridDimY, config->gridDimZ});
        check(shape.has_value(), CUDA_ERROR_INVALID_CLUSTER_SIZE);
        u64 threads = volume({config->blockDimX, config->blockDimY, config->blockDimZ});
        put(count, multiprocessor_count * resident_blocks(function, threads, config->sharedMemBytes) / volume(*shape));
    });
}

CUresult cuGraphAddKernelNode(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies,
                              size_t dependency_count, const CUDA_KERNEL_NODE_PARAMS* given) {
    return add_node(handle, graph, dependencies, dependency_count, [&](Context& context) {
        check(given);
        return kernel_node(context, *given);
    });
}
