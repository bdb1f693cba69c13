// Copies and fills. The driver only might wait for one with pageable memory, so an asynchronous one never does here.
#include <algorithm>

#include "driver/queue.h"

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

struct Transfer {
    std::function<void()> task;
    bool waits;
};

// Queues what `prepare` returns. An empty transfer succeeds whatever its pointers are.
template <class Prepare>
CUresult transfer(const char* counter, CUstream handle, size_t size, Prepare prepare) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Stream> stream = own_stream(context, handle);
        if (size == 0) return;
        Transfer prepared = prepare();
        driver().activity[counter]++;
        std::shared_ptr<Work> work = submit(stream, std::move(prepared.task));
        if (prepared.waits) wait_for(context, {work});
    });
}

Transfer between_spans(Span to, Span from, size_t size, bool waits) {
    return {[=] { std::memmove(to.bytes(), from.bytes(), size); }, waits};
}

CUresult copy_to_device(CUdeviceptr to, const void* from, size_t size, CUstream stream, bool waits) {
    return transfer("copies_to_device", stream, size, [&]() -> Transfer {
        Span target(to, size);
        if (std::optional<Span> source = pinned_span(from, size)) return between_spans(target, *source, size, waits);
        return {[=] { std::memcpy(target.bytes(), from, size); }, waits};
    });
}

CUresult copy_to_host(void* to, CUdeviceptr from, size_t size, CUstream stream, bool waits) {
    return transfer("copies_to_host", stream, size, [&]() -> Transfer {
        Span source(from, size);
        if (std::optional<Span> target = pinned_span(to, size)) return between_spans(*target, source, size, waits);
        return {[=] { std::memcpy(to, source.bytes(), size); }, waits};
    });
}

CUresult copy_on_device(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return transfer("copies_on_device", stream, size,
                    [&] { return between_spans({to, size}, {from, size}, size, false); });
}

// The addresses tell the direction. Between two host buffers, one must be pinned.
CUresult copy_any(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream, bool waits) {
    if (is_device_address(to) && is_device_address(from)) return copy_on_device(to, from, size, stream);
    if (is_device_address(from) || !driver().memory.containing(to))
        return copy_to_host(reinterpret_cast<void*>(to), from, size, stream, waits || !is_device_address(from));
    return copy_to_device(to, reinterpret_cast<void*>(from), size, stream, waits || !is_device_address(to));
}

template <class T>
CUresult fill(CUdeviceptr to, T value, size_t count, CUstream stream) {
    return transfer("fills", stream, count, [&]() -> Transfer {
        check(to % sizeof value == 0 && count <= SIZE_MAX / sizeof value);
        Span target(to, count * sizeof value);
        if (value == 0) return {[=] { target.allocation->storage.clear(target.bytes(), count * sizeof value); }, false};
        return {[=] { std::fill_n(reinterpret_cast<T*>(target.bytes()), count, value); }, false};
    });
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
