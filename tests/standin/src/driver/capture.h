// Stream capture, and the rules that say which calls invalidate it.
// Every function here but `call_on_stream` is called with the driver's lock held.
#pragma once

#include <thread>

#include "driver/graph.h"
#include "driver/queue.h"

namespace standin {

struct Capture : std::enable_shared_from_this<Capture> {
    u64 id;
    CUstreamCaptureMode mode;
    std::thread::id thread;  // that began it
    CUgraph graph;
    std::vector<std::shared_ptr<Stream>> streams;  // first the one that began it, then those that joined
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;  // NONE once it has ended

    void join(const std::shared_ptr<Stream>& stream);

    // Takes its streams out of capture, and leaves the graph to the caller.
    void end();
};
using CaptureList = std::vector<std::shared_ptr<Capture>>;

// This thread's mode, as cuThreadExchangeStreamCaptureMode sets it.
CUstreamCaptureMode& thread_capture_mode();

// The captures that include a stream of the context.
CaptureList captures_in(const Context& context);

// The captures that a use of this stream would depend on: none, unless it is the legacy stream.
CaptureList implied_captures(const Stream& stream);

// Unless the list is empty, invalidates its captures and throws the error.
void invalidate(const CaptureList& captures, CUresult error);

// Refuses one of the calls that CUDA terms "potentially unsafe", if a capture prohibits them in this thread.
void check_unsafe_call();

// These two refuse a call that conflicts with a capture whatever the modes are.
void check_not_capturing(const Stream& stream);
void check_not_capturing(const Context& context);

// Like `call_in_context`, for a body that queues work on a stream or observes it. If the body fails while the
// stream is capturing, the capture is invalidated.
CUresult call_on_stream(CUstream handle, const std::function<void(Context&, const std::shared_ptr<Stream>&)>& body);

// Adds the node to the stream's capture, after all that the stream has captured or waited for.
void capture_node(Stream& stream, Node node);

// cuStreamWaitEvent, when the stream or the event is part of a capture: a fork or a join.
void capture_wait(const std::shared_ptr<Stream>& stream, const Event& event);

}  // namespace standin
