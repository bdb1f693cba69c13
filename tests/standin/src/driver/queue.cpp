#include "driver/queue.h"

#include <algorithm>
#include <cstdio>
#include <thread>

#include "machine/thread.h"

namespace standin {
namespace {

bool all_finished(const WorkList& list) {
    return std::all_of(list.begin(), list.end(), [](const auto& work) { return work->finished.has_value(); });
}

bool any_held(const WorkList& list) {
    return std::any_of(list.begin(), list.end(), [](const auto& work) { return work->held; });
}

WorkList all_queued_work() {
    WorkList list;
    for (const Context& context : driver().contexts)
        for (const auto& stream : context.busy_streams)
            list.insert(list.end(), stream->queue.begin(), stream->queue.end());
    return list;
}

std::shared_ptr<Stream> per_thread_stream(Context& context) {
    thread_local std::map<Context*, std::shared_ptr<Stream>> streams;
    std::shared_ptr<Stream>& stream = streams[&context];
    if (!stream) stream.reset(new Stream{&context, Stream::Blocking, {}});
    return stream;
}

void wait_until_finished(const WorkList& list) {
    driver().work_finished.wait(driver().mutex, [&] { return all_finished(list); });
}

void flush_output(Context& context) {
    for (auto [text, file] : {std::pair{&context.output.printed, stdout}, {&context.output.assertions, stderr}}) {
        if (text->empty()) continue;
        std::fwrite(text->data(), 1, text->size(), file);
        std::fflush(file);
        text->clear();
    }
}

void report_fault(Context& context) {
    if (context.fault) flush_output(context);  // no later wait would get that far
    context.fault_reported = context.fault != CUDA_SUCCESS;
    check(!context.fault_reported, context.fault);
}

// The last work of the other streams that this one follows: the default stream and the blocking ones
// wait for each other.
WorkList implied_prerequisites(const Stream& stream) {
    WorkList list;
    for (const auto& other : stream.context->busy_streams)
        if (stream.kind != other->kind && stream.kind != Stream::NonBlocking && other->kind != Stream::NonBlocking)
            list.push_back(other->queue.back());
    return list;
}

CUresult perform(const Work& work) try {
    work.task();
    return CUDA_SUCCESS;
} catch (const Fault& fault) {
    if (settings().verbose) std::fprintf(stderr, "stand-in driver: %s\n", fault.message.c_str());
    switch (fault.kind) {
    case Fault::IllegalAddress: return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Fault::MisalignedAddress: return CUDA_ERROR_MISALIGNED_ADDRESS;
    case Fault::InvalidAddressSpace: return CUDA_ERROR_INVALID_ADDRESS_SPACE;
    case Fault::Assertion: return CUDA_ERROR_ASSERT;
    default: return CUDA_ERROR_LAUNCH_FAILED;
    }
} catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
}

// A stream's thread, which lasts until the queue is empty. Work that follows a fault is dropped.
void drain(std::shared_ptr<Stream> stream) {
    Context& context = *stream->context;
    std::unique_lock lock(driver().mutex);
    while (!stream->queue.empty()) {
        std::shared_ptr<Work> work = stream->queue.front();
        driver().work_finished.wait(lock, [&] { return !work->held && all_finished(work->prerequisites); });
        if (work->task && !context.fault) {
            lock.unlock();
            CUresult result = perform(*work);
            lock.lock();
            if (!context.fault) context.fault = result;
        }
        *work = {nullptr, {}, std::chrono::steady_clock::now()};
        stream->queue.pop_front();
        driver().work_finished.notify_all();
    }
    auto& busy = context.busy_streams;
    busy.erase(std::find(busy.begin(), busy.end(), stream));
}

}  // namespace

std::shared_ptr<Stream> find_stream(Context& current, CUstream handle) {
    if (handle == nullptr || handle == CU_STREAM_LEGACY) return current.default_stream;
    return handle == CU_STREAM_PER_THREAD ? per_thread_stream(current) : driver().streams[handle];
}

std::shared_ptr<Work> submit(const std::shared_ptr<Stream>& stream, std::function<void()> task,
                             WorkList prerequisites) {
    for (auto& work : implied_prerequisites(*stream)) prerequisites.push_back(work);
    bool held = any_held(prerequisites) || (!stream->queue.empty() && stream->queue.back()->held);
    if (stream->queue.empty()) {
        std::thread(drain, stream).detach();
        stream->context->busy_streams.push_back(stream);
    }
    return stream->queue.emplace_back(new Work{std::move(task), std::move(prerequisites), {}, held});
}

WorkList outstanding(const Stream& stream) {
    WorkList list = stream.kind == Stream::Default ? implied_prerequisites(stream) : WorkList();
    if (!stream.queue.empty()) list.push_back(stream.queue.back());
    return list;
}

WorkList outstanding(const Context& context) {
    WorkList list;
    for (const auto& stream : context.busy_streams) list.push_back(stream->queue.back());
    return list;
}

void release_holds() {
    WorkList unheld;
    for (const auto& work : all_queued_work())
        if (!work->held) unheld.push_back(work);
    wait_until_finished(unheld);
    for (const auto& work : all_queued_work()) work->held = false;
    driver().work_finished.notify_all();
}

void wait_for(Context& context, const WorkList& work) {
    driver().activity["synchronisations"]++;
    if (any_held(work)) release_holds();
    wait_until_finished(work);
    Pool& pool = primary_context(context.device).pool;
    pool.trim_to(pool.release_threshold);
    flush_output(context);
    report_fault(context);
}

void query(Context& context, const WorkList& work) {
    report_fault(context);
    check(all_finished(work), CUDA_ERROR_NOT_READY);
}

}  // namespace standin
