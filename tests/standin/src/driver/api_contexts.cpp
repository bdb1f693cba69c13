// Contexts: each device's primary one, and those that a program creates.
#include "driver/capture.h"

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

void activate(Context& context) {
    if (context.id == 0) context.id = ++driver().last_context_id;
}

// A pool is its device's, so its memory outlives every context.
void destroy_contents(Context& context) {
    context.id = 0;
    for (const auto& capture : captures_in(context)) capture->end();
    context.reach.contexts = {context.number};
    for (const auto& [address, allocation] : std::map(context.allocations)) {
        if (allocation->kind == Allocation::Pooled) continue;
        driver().memory.release(address);
        context.allocations.erase(address);
    }
    for (CUmodule module : driver().modules.owned_by(context)) unload_module(module);
    for (CUstream stream : driver().streams.owned_by(context)) driver().streams.remove(stream);
    for (CUevent event : driver().events.owned_by(context)) driver().events.remove(event);
    for (CUgraph graph : driver().graphs.owned_by(context)) driver().graphs.remove(graph);
    for (CUgraphExec graph : driver().executable_graphs.owned_by(context)) driver().executable_graphs.remove(graph);
}

}  // namespace

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
    return call([&] {
        Context& context = primary_context(device);
        check(!context.fault_reported, context.fault);  // only a new process recovers from a fault
        put(handle, handle_of(&context));
        context.retains++;
        activate(context);
    });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return call([&] {
        Context& context = primary_context(device);
        check(context.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
        if (--context.retains == 0) destroy_contents(context);
    });
}

// It releases no retain, and the context stays current wherever it was.
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
    return call([&] {
        Context& context = primary_context(device);
        wait_for(context, outstanding(context));
        destroy_contents(context);
    });
}

CUresult cuCtxCreate(CUcontext* handle, CUctxCreateParams*, unsigned, CUdevice device) {
    return call([&] {
        check(handle);
        Context& context = driver().contexts.emplace_back(driver().contexts.size(), primary_context(device).device);
        activate(context);
        context_stack().push_back(&context);
        *handle = handle_of(&context);
    });
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
    return call([&] {
        Context& context = given_or_current(handle);
        check(context.id != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
        put(id, context.id);
    });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    return call_in_context([&](Context& context) {
        check(flags == 0);
        check_unsafe_call();
        check(find_context(peer).device != context.device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
        check(context.reach.contexts.insert(find_context(peer).number).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    });
}

// The event follows every stream of the context, and holds up none of them.
CUresult cuCtxRecordEvent(CUcontext handle, CUevent event_handle) {
    return call([&] {
        Context& context = given_or_current(handle);
        check_usable(context);
        std::shared_ptr<Event> event = driver().events[event_handle];
        check(event->context == &context, CUDA_ERROR_INVALID_HANDLE);
        check_not_capturing(context);
        std::shared_ptr<Stream> aside(new Stream{&context, Stream::NonBlocking, {}});
        *event = {event->context, event->timed, submit(aside, nullptr, outstanding(context))};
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
        check_not_capturing(context);
        wait_for(context, outstanding(context));
    });
}

CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }
CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }
