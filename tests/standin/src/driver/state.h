// The driver's objects, and the frame around every entry point.
#pragma once

// The library exports what this header declares and the stand-in defines.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>

#include "driver/pool.h"
#include "driver/settings.h"
#include "machine/thread.h"

namespace standin {

// Entry points throw a CUresult to fail.
inline void check(bool condition, CUresult error = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) throw error;
}

// Stores through a caller's pointer.
template <class T, class Value>
void put(T* out, Value value) {
    check(out);
    *out = T(value);
}

struct Capture;
struct Context;
struct ExecutableGraph;
struct Graph;
struct UserObject;

// Something queued on a stream.
struct Work {
    std::function<void()> task;
    std::vector<std::shared_ptr<Work>> prerequisites;
    std::optional<std::chrono::steady_clock::time_point> finished;
    bool held = false;  // by a test, or because it follows work that is
};
using WorkList = std::vector<std::shared_ptr<Work>>;

struct Stream {
    enum Kind { Default, Blocking, NonBlocking };

    Context* context;
    Kind kind;
    std::deque<std::shared_ptr<Work>> queue;  // the front is running
    u64 launches = 0;
    std::shared_ptr<Capture> capture = nullptr;  // the one that it began or joined
    std::vector<CUgraphNode> last_nodes = {};    // what the next node that it captures will depend on
};

struct Event {
    Context* context;
    bool timed;
    std::shared_ptr<Work> record;
    // If it was last recorded in a capturing stream, it has no `record`, and stands for these nodes.
    std::shared_ptr<Capture> capture = nullptr;
    std::vector<CUgraphNode> nodes = {};
};

struct Module {
    Context* context;
    std::shared_ptr<Allocation> constants;
    std::vector<u64> allocations;             // the addresses of its constants and its .global variables
    std::map<std::string, Region> variables;  // where the host finds each, with no `data`
    std::map<std::string, CUfunction> functions;
};

struct Function {
    Context* context;
    std::shared_ptr<Module> module;
    Kernel kernel;
    int max_dynamic_shared_bytes;
};

struct Context {
    Context(int number, int device);

    int number;  // its place among the driver's contexts
    int device;
    int retains = 0;
    u64 id = 0;     // 0 while it is inactive. After a reset, a primary context has its old handle and a new id
    Reach reach;    // the pools are listed only for a primary context, and serve its whole device
    std::map<u64, std::shared_ptr<Allocation>> allocations;  // by address: what the caller has yet to free
    Pool pool;  // the device's, in a primary context
    std::shared_ptr<Stream> default_stream;
    std::vector<std::shared_ptr<Stream>> busy_streams;
    Output output;  // of finished kernels, kept until the host next waits
    CUresult fault = CUDA_SUCCESS;
    bool fault_reported = false;
};

// Handles are numbers that are never reused, so one that is stale or of another kind is always caught.
template <class Handle, class Object, CUresult unknown = CUDA_ERROR_INVALID_HANDLE>
struct Handles {
    std::map<Handle, std::shared_ptr<Object>> objects;

    Handle add(Object object);

    std::shared_ptr<Object> operator[](Handle handle) const {
        auto found = objects.find(handle);
        check(found != objects.end(), unknown);
        return found->second;
    }

    void remove(Handle handle) { check(objects.erase(handle), unknown); }

    std::vector<Handle> owned_by(const Context& context) const {
        std::vector<Handle> handles;
        for (const auto& [handle, object] : objects)
            if (object->context == &context) handles.push_back(handle);
        return handles;
    }
};

struct Driver {
    std::mutex mutex;  // guards all but `memory`; held for the length of a call, except while it waits
    std::condition_variable_any work_finished;
    std::deque<Context> contexts;  // from cuInit on, each device's primary one; then the created ones
    GlobalMemory memory;
    Handles<CUmodule, Module> modules;
    Handles<CUfunction, Function> functions;
    Handles<CUstream, Stream> streams;
    Handles<CUevent, Event> events;
    Handles<CUgraph, Graph, CUDA_ERROR_INVALID_VALUE> graphs;
    Handles<CUgraphExec, ExecutableGraph, CUDA_ERROR_INVALID_VALUE> executable_graphs;
    Handles<CUuserObject, UserObject, CUDA_ERROR_INVALID_VALUE> user_objects;
    std::set<std::shared_ptr<Capture>> captures;  // begun and not yet ended
    std::map<std::string, u64> activity;  // how often each thing has been asked for
    u64 last_context_id = 0, last_capture_id = 0;
    std::uintptr_t last_handle = 0x1000;
};

Driver& driver();

template <class Handle>
Handle new_handle() {
    return reinterpret_cast<Handle>(driver().last_handle += 16);
}

template <class Handle, class Object, CUresult unknown>
Handle Handles<Handle, Object, unknown>::add(Object object) {
    Handle handle = new_handle<Handle>();
    objects[handle] = std::make_shared<Object>(std::move(object));
    return handle;
}

// Runs an entry point's body under the lock, once cuInit has succeeded.
CUresult call(const std::function<void()>& body);

// The same, for a body that needs a current context with no fault reported.
CUresult call_in_context(const std::function<void(Context&)>& body);

// This thread's stack of contexts.
std::vector<Context*>& context_stack();

Context& primary_context(CUdevice device);
Reach reach_of(const Context& context);
void check_usable(const Context& context);
void unload_module(CUmodule handle);

}  // namespace standin
