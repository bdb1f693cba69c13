// Beginning and ending a stream capture, and asking about one.
#include <algorithm>

#include "driver/capture.h"

using namespace standin;

namespace {

bool is_capture_mode(CUstreamCaptureMode mode) { return unsigned(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED; }

// Whether the stream that began the capture has waited for all that the other streams captured.
bool is_joined(const Capture& capture) {
    std::vector<CUgraphNode> order = driver().graphs[capture.graph]->schedule(capture.streams.front()->last_nodes);
    std::set<CUgraphNode> joined(order.begin(), order.end());
    for (const auto& stream : capture.streams)
        for (CUgraphNode node : stream->last_nodes)
            if (!joined.count(node)) return false;
    return true;
}

CUresult outcome_of(const Capture& capture) {
    if (capture.status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return is_joined(capture) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

}  // namespace

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Stream> stream = find_stream(context, handle);
        check(is_capture_mode(mode));
        check(stream->kind != Stream::Default, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        check(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
        auto capture = std::make_shared<Capture>();
        capture->id = ++driver().last_capture_id;
        capture->mode = mode;
        capture->thread = std::this_thread::get_id();
        capture->graph = driver().graphs.add({stream->context});
        capture->join(stream);
        driver().captures.insert(capture);
    });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Stream> stream = find_stream(context, handle);
        put(graph, nullptr);
        std::shared_ptr<Capture> capture = stream->capture;
        check(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
        if (stream != capture->streams.front()) invalidate({capture}, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
        if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != std::this_thread::get_id())
            invalidate({capture}, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        CUresult outcome = outcome_of(*capture);
        capture->end();
        if (outcome != CUDA_SUCCESS) {
            driver().graphs.remove(capture->graph);
            throw outcome;
        }
        *graph = capture->graph;
    });
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                const CUgraphNode** dependencies, const CUgraphEdgeData** edges,
                                size_t* dependency_count) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Stream> stream = find_stream(context, handle);
        check(dependencies || !edges);
        check(implied_captures(*stream).empty(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        put(status, stream->capture ? stream->capture->status : CU_STREAM_CAPTURE_STATUS_NONE);
        bool active = *status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
        size_t count = active ? stream->last_nodes.size() : 0;
        thread_local std::vector<CUgraphEdgeData> plain_edges;
        plain_edges.resize(std::max(plain_edges.size(), count));
        if (id) *id = active ? stream->capture->id : 0;
        if (graph) *graph = active ? stream->capture->graph : nullptr;
        if (dependencies) *dependencies = count ? stream->last_nodes.data() : nullptr;
        if (edges) *edges = count ? plain_edges.data() : nullptr;
        if (dependency_count) *dependency_count = count;
    });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
    return cuStreamGetCaptureInfo(handle, status, nullptr, nullptr, nullptr, nullptr, nullptr);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    return call([&] {
        check(mode && is_capture_mode(*mode));
        std::swap(*mode, thread_capture_mode());
    });
}
