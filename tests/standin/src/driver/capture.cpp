#include "driver/capture.h"

#include <algorithm>

namespace standin {
namespace {

CaptureList captures_with_stream(const std::function<bool(const Stream&)>& matches) {
    CaptureList found;
    for (const auto& capture : driver().captures)
        if (std::any_of(capture->streams.begin(), capture->streams.end(), [&](auto& each) { return matches(*each); }))
            found.push_back(capture);
    return found;
}

bool prohibits_unsafe_calls(const Capture& capture) {
    if (thread_capture_mode() == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    if (capture.thread == std::this_thread::get_id()) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_capture_mode() == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

}  // namespace

void Capture::join(const std::shared_ptr<Stream>& stream) {
    stream->capture = shared_from_this();
    streams.push_back(stream);
}

void Capture::end() {
    status = CU_STREAM_CAPTURE_STATUS_NONE;
    for (const auto& stream : streams) {
        stream->capture = nullptr;
        stream->last_nodes.clear();
    }
    streams.clear();
    driver().captures.erase(shared_from_this());
}

CUstreamCaptureMode& thread_capture_mode() {
    thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return mode;
}

CaptureList captures_in(const Context& context) {
    return captures_with_stream([&](const Stream& stream) { return stream.context == &context; });
}

CaptureList implied_captures(const Stream& stream) {
    if (stream.kind != Stream::Default) return {};
    return captures_with_stream(
        [&](const Stream& other) { return other.context == stream.context && other.kind == Stream::Blocking; });
}

void invalidate(const CaptureList& captures, CUresult error) {
    for (const auto& capture : captures)
        if (capture->status == CU_STREAM_CAPTURE_STATUS_ACTIVE) capture->status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    check(captures.empty(), error);
}

void check_unsafe_call() {
    CaptureList prohibiting;
    for (const auto& capture : driver().captures)
        if (prohibits_unsafe_calls(*capture)) prohibiting.push_back(capture);
    invalidate(prohibiting, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void check_not_capturing(const Stream& stream) {
    if (stream.capture) invalidate({stream.capture}, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void check_not_capturing(const Context& context) {
    invalidate(captures_in(context), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    check_unsafe_call();
}

CUresult call_on_stream(CUstream handle, const std::function<void(Context&, const std::shared_ptr<Stream>&)>& body) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Stream> stream = find_stream(context, handle);
        invalidate(implied_captures(*stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        if (!stream->capture) return body(context, stream);
        check(stream->capture->status == CU_STREAM_CAPTURE_STATUS_ACTIVE, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        try {
            body(context, stream);
        } catch (CUresult error) {
            invalidate({stream->capture}, error);
        }
    });
}

void capture_node(Stream& stream, Node node) {
    node.dependencies = stream.last_nodes;
    stream.last_nodes = {driver().graphs[stream.capture->graph]->add(std::move(node))};
}

void capture_wait(const std::shared_ptr<Stream>& stream, const Event& event) {
    check(event.capture != nullptr, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    check(event.capture->status == CU_STREAM_CAPTURE_STATUS_ACTIVE);
    if (stream->kind == Stream::Default) invalidate({event.capture}, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream->capture) event.capture->join(stream);
    if (stream->capture != event.capture) invalidate({event.capture}, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    std::vector<CUgraphNode>& last = stream->last_nodes;
    for (CUgraphNode node : event.nodes)
        if (std::find(last.begin(), last.end(), node) == last.end()) last.push_back(node);
}

}  // namespace standin
