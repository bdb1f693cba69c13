// Copies and fills. The driver only might wait for one with pageable memory, so an asynchronous one never does here.
#include <algorithm>

#include "driver/capture.h"

using namespace standin;

namespace {

// A range inside one allocation, which it keeps alive.
struct Span {
    std::shared_ptr<Allocation> allocation;
    u8* start;

    Span(CUdeviceptr address, size_t size) : allocation(driver().memory.containing(address)) {
        check(allocation && (start = allocation->find(address, size)));
    }

    // For use when the stream gets to the copy.
    u8* bytes() const {
        if (!allocation->is_usable()) throw Fault{Fault::IllegalAddress, "copy or fill outside its memory's lifetime"};
        return start;
    }
};

// The range if it is pinned, and nothing if it is pageable.
std::optional<Span> pinned_span(const void* pointer, size_t size) {
    u64 address = reinterpret_cast<u64>(pointer);
    check(pointer && !is_device_address(address));
    if (!driver().memory.containing(address)) return std::nullopt;
    return Span(address, size);
}

// A copy or a fill, and whether it uses pageable memory. No graph may hold such a copy here, since nothing could
// tell whether the memory still exists at a launch.
struct Transfer {
    Node node;
    bool pageable = false;
};

// Queues or captures what `prepare` returns. An empty transfer succeeds whatever its pointers are.
template <class Prepare>
CUresult transfer(const char* counter, CUstream handle, size_t size, bool waits, Prepare prepare) {
    return call_on_stream(handle, [&](Context& context, const std::shared_ptr<Stream>& stream) {
        check(stream->context == &context, CUDA_ERROR_INVALID_HANDLE);
        if (size == 0) return;
        Transfer prepared = prepare();
        if (stream->capture) {
            check(!waits && !prepared.pageable, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
            return capture_node(*stream, std::move(prepared.node));
        }
        if (waits) check_unsafe_call();
        driver().activity[counter]++;
        std::shared_ptr<Work> work = submit(stream, std::move(prepared.node.task));
        if (waits) wait_for(context, {work});
    });
}

Node between_spans(Span to, Span from, size_t size) {
    auto task = [=] { std::memmove(to.bytes(), from.bytes(), size); };
    return {CU_GRAPH_NODE_TYPE_MEMCPY, task, {to.allocation, from.allocation}};
}

Transfer with_pageable(std::function<void()> task) { return {{CU_GRAPH_NODE_TYPE_MEMCPY, std::move(task), {}}, true}; }

CUresult copy_to_device(CUdeviceptr to, const void* from, size_t size, CUstream stream, bool waits) {
    return transfer("copies_to_device", stream, size, waits, [&]() -> Transfer {
        Span target(to, size);
        if (std::optional<Span> source = pinned_span(from, size)) return {between_spans(target, *source, size)};
        return with_pageable([=] { std::memcpy(target.bytes(), from, size); });
    });
}

CUresult copy_to_host(void* to, CUdeviceptr from, size_t size, CUstream stream, bool waits) {
    return transfer("copies_to_host", stream, size, waits, [&]() -> Transfer {
        Span source(from, size);
        if (std::optional<Span> target = pinned_span(to, size)) return {between_spans(*target, source, size)};
        return with_pageable([=] { std::memcpy(to, source.bytes(), size); });
    });
}

CUresult copy_on_device(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return transfer("copies_on_device", stream, size, false,
                    [&] { return Transfer{between_spans({to, size}, {from, size}, size)}; });
}

// The addresses tell the direction. Between two host buffers, one must be pinned.
CUresult copy_any(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream, bool waits) {
    if (is_device_address(to) && is_device_address(from)) return copy_on_device(to, from, size, stream);
    if (is_device_address(from) || !driver().memory.containing(to))
        return copy_to_host(reinterpret_cast<void*>(to), from, size, stream, waits || !is_device_address(from));
    return copy_to_device(to, reinterpret_cast<void*>(from), size, stream, waits || !is_device_address(to));
}

template <class T>
Node fill_node(CUdeviceptr to, T value, size_t count) {
    check(to % sizeof value == 0 && count <= SIZE_MAX / sizeof value);
    Span target(to, count * sizeof value);
    auto task = [=] {
        if (value == 0) target.allocation->storage.clear(target.bytes(), count * sizeof value);
        else std::fill_n(reinterpret_cast<T*>(target.bytes()), count, value);
    };
    return {CU_GRAPH_NODE_TYPE_MEMSET, task, {target.allocation}};
}

template <class T>
CUresult fill(CUdeviceptr to, T value, size_t count, CUstream stream) {
    return transfer("fills", stream, count, false, [&] { return Transfer{fill_node(to, value, count)}; });
}

// One side of a copy node, which must be device or pinned memory.
Span copy_operand(CUmemorytype type, const void* host, CUdeviceptr device, size_t offset, size_t size) {
    check(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED);
    if (type != CU_MEMORYTYPE_HOST) return {device + offset, size};
    std::optional<Span> pinned = pinned_span(static_cast<const u8*>(host) + offset, size);
    check(pinned.has_value(), CUDA_ERROR_NOT_SUPPORTED);
    return *pinned;
}

}  // namespace

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) { return copy_any(to, from, size, nullptr, true); }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return copy_any(to, from, size, stream, false);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
    return copy_to_device(to, from, size, nullptr, true);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
    return copy_to_device(to, from, size, stream, false);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) { return copy_to_host(to, from, size, nullptr, true); }

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
    return copy_to_host(to, from, size, stream, false);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) { return copy_on_device(to, from, size, nullptr); }

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return copy_on_device(to, from, size, stream);
}

CUresult cuMemsetD8(CUdeviceptr to, u8 value, size_t count) { return fill(to, value, count, nullptr); }
CUresult cuMemsetD16(CUdeviceptr to, u16 value, size_t count) { return fill(to, value, count, nullptr); }
CUresult cuMemsetD32(CUdeviceptr to, u32 value, size_t count) { return fill(to, value, count, nullptr); }

CUresult cuMemsetD8Async(CUdeviceptr to, u8 value, size_t count, CUstream stream) {
    return fill(to, value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, u16 value, size_t count, CUstream stream) {
    return fill(to, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, u32 value, size_t count, CUstream stream) {
    return fill(to, value, count, stream);
}

// Copy and fill nodes of more than one row are not implemented.

CUresult cuGraphAddMemcpyNode(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies,
                              size_t dependency_count, const CUDA_MEMCPY3D* copy, CUcontext owner) {
    return add_node(handle, graph, dependencies, dependency_count, [&](Context& context) {
        check(copy && copy->WidthInBytes && copy->Height && copy->Depth);
        check(owner == reinterpret_cast<CUcontext>(&context));
        check(copy->Height == 1 && copy->Depth == 1 && !(copy->srcY | copy->srcZ | copy->dstY | copy->dstZ),
              CUDA_ERROR_NOT_SUPPORTED);
        size_t size = copy->WidthInBytes;
        return between_spans(copy_operand(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstXInBytes, size),
                             copy_operand(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcXInBytes, size),
                             size);
    });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies,
                              size_t dependency_count, const CUDA_MEMSET_NODE_PARAMS* given, CUcontext owner) {
    return add_node(handle, graph, dependencies, dependency_count, [&](Context& context) {
        check(given && given->width && given->height && owner == reinterpret_cast<CUcontext>(&context));
        check(given->height == 1, CUDA_ERROR_NOT_SUPPORTED);
        switch (given->elementSize) {
        case 1: return fill_node(given->dst, u8(given->value), given->width);
        case 2: return fill_node(given->dst, u16(given->value), given->width);
        case 4: return fill_node(given->dst, u32(given->value), given->width);
        default: throw CUDA_ERROR_INVALID_VALUE;
        }
    });
}
