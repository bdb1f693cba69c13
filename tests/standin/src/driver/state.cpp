#include "driver/state.h"

#include <pthread.h>

namespace standin {
namespace {

// In the child of a fork that followed cuInit. Its copy of the lock may be held, so it is never taken.
bool forked = false;

}  // namespace

Context::Context(int number, int device)
    : number(number), device(device), reach{{number}, {device}},
      default_stream(new Stream{this, Stream::Default, {}}) {}

// Never destroyed: a kernel may still be running when the process exits.
Driver& driver() {
    static Driver* driver = new Driver;
    return *driver;
}

std::vector<Context*>& context_stack() {
    thread_local std::vector<Context*> stack;
    return stack;
}

Context& primary_context(CUdevice device) {
    check(device >= 0 && device < settings().device_count, CUDA_ERROR_INVALID_DEVICE);
    return driver().contexts[device];
}

Reach reach_of(const Context& context) {
    return {context.reach.contexts, primary_context(context.device).reach.pools};
}

void check_usable(const Context& context) {
    check(context.id != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    check(!context.fault_reported, context.fault);
}

CUresult call(const std::function<void()>& body) try {
    check(!forked, CUDA_ERROR_NOT_INITIALIZED);
    std::lock_guard lock(driver().mutex);
    check(!driver().contexts.empty(), CUDA_ERROR_NOT_INITIALIZED);
    body();
    return CUDA_SUCCESS;
} catch (CUresult error) {
    return error;
} catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult call_in_context(const std::function<void(Context&)>& body) {
    return call([&] {
        check(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
        check_usable(*context_stack().back());
        body(*context_stack().back());
    });
}

}  // namespace standin

using namespace standin;

CUresult cuInit(unsigned flags) {
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    if (forked) return CUDA_ERROR_NOT_INITIALIZED;
    if (settings().device_count == 0) return CUDA_ERROR_NO_DEVICE;
    std::lock_guard lock(driver().mutex);
    if (driver().contexts.empty()) {
        for (int device = 0; device < settings().device_count; device++)
            driver().contexts.emplace_back(device, device);
        pthread_atfork(nullptr, nullptr, [] { forked = true; });
    }
    return CUDA_SUCCESS;
}
