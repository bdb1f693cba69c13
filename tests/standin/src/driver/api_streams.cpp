// Streams and events.
#include "driver/queue.h"

using namespace standin;

namespace {

// An event that was never recorded counts as complete.
WorkList recorded_work(const Event& event) { return event.record ? WorkList{event.record} : WorkList{}; }

// Only a built-in handle needs a current context.
CUresult ask_stream(CUstream handle, const std::function<void(const Stream&)>& body) {
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD)
        return call([&] { body(*driver().streams[handle]); });
    return call_in_context([&](Context& context) { body(*find_stream(context, handle)); });
}

}  // namespace

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
    return call_in_context([&](Context& context) {
        check(handle && flags <= CU_STREAM_NON_BLOCKING);
        *handle = driver().streams.add({&context, flags ? Stream::NonBlocking : Stream::Blocking, {}});
    });
}

CUresult cuStreamDestroy(CUstream handle) {
    return call_in_context([&](Context&) { driver().streams.remove(handle); });
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext* context, CUgreenCtx* green_context) {
    return ask_stream(handle, [&](const Stream& stream) {
        put(context, reinterpret_cast<CUcontext>(stream.context));
        if (green_context) *green_context = nullptr;
    });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) { return cuStreamGetCtx_v2(handle, context, nullptr); }

CUresult cuStreamGetDevice(CUstream handle, CUdevice* device) {
    return ask_stream(handle, [&](const Stream& stream) { put(device, stream.context->device); });
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
    return ask_stream(handle, [&](const Stream& stream) {
        put(flags, stream.kind == Stream::NonBlocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
    });
}

CUresult cuStreamSynchronize(CUstream handle) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Stream> stream = find_stream(context, handle);
        wait_for(*stream->context, outstanding(*stream));
    });
}

CUresult cuStreamQuery(CUstream handle) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Stream> stream = find_stream(context, handle);
        query(*stream->context, outstanding(*stream));
    });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    return call_in_context([&](Context& context) {
        check(flags == CU_EVENT_WAIT_DEFAULT);
        submit(find_stream(context, stream), nullptr, recorded_work(*driver().events[event]));
        driver().activity["stream_waits"]++;
    });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
    return call_in_context([&](Context& context) {
        check(handle && !(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)));
        *handle = driver().events.add({&context, !(flags & CU_EVENT_DISABLE_TIMING), nullptr});
    });
}

CUresult cuEventDestroy(CUevent handle) {
    return call_in_context([&](Context&) { driver().events.remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Event> event = driver().events[handle];
        std::shared_ptr<Stream> stream = find_stream(context, stream_handle);
        check(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
        event->record = submit(stream, nullptr);
    });
}

CUresult cuEventSynchronize(CUevent handle) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Event> event = driver().events[handle];
        wait_for(*event->context, recorded_work(*event));
    });
}

CUresult cuEventQuery(CUevent handle) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Event> event = driver().events[handle];
        query(*event->context, recorded_work(*event));
    });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start_handle, CUevent end_handle) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Event> start = driver().events[start_handle], end = driver().events[end_handle];
        check(start->timed && end->timed && start->record && end->record && start->context == end->context,
              CUDA_ERROR_INVALID_HANDLE);
        query(*start->context, {start->record, end->record});
        std::chrono::duration<float, std::milli> elapsed = *end->record->finished - *start->record->finished;
        put(milliseconds, elapsed.count());
    });
}
