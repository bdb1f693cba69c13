// Streams and events.
#include "driver/capture.h"

using namespace standin;

namespace {

// An event that was never recorded counts as complete.
WorkList recorded_work(const Event& event) { return event.record ? WorkList{event.record} : WorkList{}; }

// The event that a query or a wait by the host names.
std::shared_ptr<Event> observable_event(CUevent handle) {
    std::shared_ptr<Event> event = driver().events[handle];
    if (event->capture) invalidate({event->capture}, CUDA_ERROR_CAPTURED_EVENT);
    check_unsafe_call();
    return event;
}

// Runs `observe`, a query or a wait by the host, on the stream's unfinished work.
CUresult observe_stream(CUstream handle, void observe(Context&, const WorkList&)) {
    return call_on_stream(handle, [&](Context&, const std::shared_ptr<Stream>& stream) {
        check(!stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        check_unsafe_call();
        observe(*stream->context, outstanding(*stream));
    });
}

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
    return call_in_context([&](Context&) {
        check_not_capturing(*driver().streams[handle]);
        driver().streams.remove(handle);
    });
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext* context, CUgreenCtx* green_context) {
    return ask_stream(handle, [&](const Stream& stream) {
        put(context, reinterpret_cast<CUcontext>(stream.context));
        if (green_context) *green_context = nullptr;
    });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) { return cuStreamGetCtx_v2(handle, context, nullptr); }

CUresult cuStreamGetDevice(CUstream handle, CUdevice* device) {
    return ask_stream(handle, [&](const Stream& stream) {
        check_not_capturing(stream);  // no document says so, but real drivers refuse it
        put(device, stream.context->device);
    });
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
    return ask_stream(handle, [&](const Stream& stream) {
        put(flags, stream.kind == Stream::NonBlocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
    });
}

CUresult cuStreamSynchronize(CUstream handle) { return observe_stream(handle, wait_for); }
CUresult cuStreamQuery(CUstream handle) { return observe_stream(handle, query); }

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent event_handle, unsigned flags) {
    return call_on_stream(stream_handle, [&](Context&, const std::shared_ptr<Stream>& stream) {
        check(flags != CU_EVENT_WAIT_EXTERNAL || !stream->capture, CUDA_ERROR_NOT_SUPPORTED);
        check(flags == CU_EVENT_WAIT_DEFAULT);
        std::shared_ptr<Event> event = driver().events[event_handle];
        if (stream->capture || event->capture) return capture_wait(stream, *event);
        submit(stream, nullptr, recorded_work(*event));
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
    return call_on_stream(stream_handle, [&](Context&, const std::shared_ptr<Stream>& stream) {
        std::shared_ptr<Event> event = driver().events[handle];
        check(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
        event->capture = stream->capture;
        event->nodes = stream->last_nodes;
        event->record = stream->capture ? nullptr : submit(stream, nullptr);
    });
}

CUresult cuEventSynchronize(CUevent handle) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Event> event = observable_event(handle);
        wait_for(*event->context, recorded_work(*event));
    });
}

CUresult cuEventQuery(CUevent handle) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Event> event = observable_event(handle);
        query(*event->context, recorded_work(*event));
    });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start_handle, CUevent end_handle) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Event> start = observable_event(start_handle), end = observable_event(end_handle);
        check(start->timed && end->timed && start->record && end->record && start->context == end->context,
              CUDA_ERROR_INVALID_HANDLE);
        query(*start->context, {start->record, end->record});
        std::chrono::duration<float, std::milli> elapsed = *end->record->finished - *start->record->finished;
        put(milliseconds, elapsed.count());
    });
}
