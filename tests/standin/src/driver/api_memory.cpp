// Allocation and copies. All host memory counts as pageable, which decides when a copy returns.
#include <algorithm>

#include "driver/queue.h"

using namespace standin;

namespace {

u64 free_bytes(const Context& context) {
    u64 free = settings().memory_bytes;
    for (auto [address, size] : context.allocations) free -= size;
    return free;
}

// The bytes of a device range, which must lie within one allocation. The pointer keeps them alive.
std::shared_ptr<u8> device_bytes(CUdeviceptr address, size_t size) {
    std::shared_ptr<Allocation> allocation = driver().memory.containing(address);
    check(allocation && allocation->find(address, size));
    return {allocation, allocation->find(address, size)};
}

void check_host_pointer(const void* pointer) {
    check(pointer && !driver().memory.containing(reinterpret_cast<u64>(pointer)));
}

// Queues the task that `prepare` returns. An empty transfer succeeds whatever its pointers are.
template <class Prepare>
CUresult transfer(CUstream handle, size_t size, bool waits, Prepare prepare) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Stream> stream = own_stream(context, handle);
        if (size == 0) return;
        std::shared_ptr<Work> work = submit(stream, prepare());
        if (waits) wait_for(context, {work});
    });
}

CUresult copy_to_device(CUdeviceptr to, const void* from, size_t size, CUstream stream, bool waits) {
    return transfer(stream, size, waits, [&] {
        check_host_pointer(from);
        std::shared_ptr<u8> target = device_bytes(to, size);
        // Staged, because the caller may reuse its buffer as soon as the call returns.
        std::vector<u8> staged(static_cast<const u8*>(from), static_cast<const u8*>(from) + size);
        return [target, staged = std::move(staged)] { std::memcpy(target.get(), staged.data(), staged.size()); };
    });
}

template <class T>
CUresult fill(CUdeviceptr to, T value, size_t count, CUstream stream) {
    return transfer(stream, count, false, [&] {
        check(to % sizeof value == 0 && count <= SIZE_MAX / sizeof value);
        return [=, target = device_bytes(to, count * sizeof value)] {
            std::fill_n(reinterpret_cast<T*>(target.get()), count, value);
        };
    });
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
    return call_in_context([&](Context& context) {
        check(address && size > 0);
        check(size <= free_bytes(context), CUDA_ERROR_OUT_OF_MEMORY);
        *address = driver().memory.allocate(context.device, size)->address;
        context.allocations[*address] = size;
    });
}

CUresult cuMemFree(CUdeviceptr address) {
    return call_in_context([&](Context&) {
        if (address == 0) return;
        std::shared_ptr<Allocation> allocation = driver().memory.containing(address);
        check(allocation != nullptr);
        Context& owner = driver().contexts[allocation->device];
        wait_for(owner, outstanding(owner));
        check(owner.allocations.erase(address));
        driver().memory.release(address);
    });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    return call_in_context([&](Context& context) {
        put(free, free_bytes(context));
        put(total, settings().memory_bytes);
    });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Allocation> allocation = driver().memory.containing(address);
        check(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
        if (base) *base = allocation->address;
        if (size) *size = allocation->size;
    });
}

CUresult cuPointerGetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
    return call([&] {
        std::shared_ptr<Allocation> allocation = driver().memory.containing(address);
        check(out && allocation);
        auto give = [&](auto value) { std::memcpy(out, &value, sizeof value); };
        switch (attribute) {
        case CU_POINTER_ATTRIBUTE_CONTEXT: return give(&driver().contexts[allocation->device]);
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return give(CU_MEMORYTYPE_DEVICE);
        case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(address);
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(allocation->device);
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(false);
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(allocation->address);
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(allocation->size);
        default: throw CUDA_ERROR_INVALID_VALUE;
        }
    });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
    return copy_to_device(to, from, size, nullptr, true);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
    return copy_to_device(to, from, size, stream, false);
}

// A copy into pageable memory returns only when it is done, whatever its name says.
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
    return transfer(stream, size, true, [&] {
        check_host_pointer(to);
        return [=, source = device_bytes(from, size)] { std::memcpy(to, source.get(), size); };
    });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return transfer(stream, size, false, [&] {
        return [=, target = device_bytes(to, size), source = device_bytes(from, size)] {
            std::memmove(target.get(), source.get(), size);
        };
    });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
    return cuMemcpyDtoHAsync(to, from, size, nullptr);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
    return cuMemcpyDtoDAsync(to, from, size, nullptr);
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
