// Graphs, executable graphs and user objects. The call that adds a kind of node is beside that kind's stream call.
#include <climits>

#include "driver/capture.h"

using namespace standin;

namespace {

// Runs on the stream's thread, without the driver's lock.
void run_graph(const Graph& graph) {
    std::vector<CUgraphNode> all;
    for (const auto& [handle, node] : graph.nodes) all.push_back(handle);
    for (CUgraphNode handle : graph.schedule(all)) {
        const Node& node = graph.nodes.at(handle);
        for (const auto& allocation : node.memory)
            if (allocation->released)
                throw Fault{Fault::IllegalAddress, "a graph's node uses freed memory or an unloaded module"};
        node.task();
    }
}

// What the graph allocates and does not free becomes the caller's to free.
void hand_over_allocations(const ExecutableGraph& executable) {
    auto left = executable.graph->memory_of(CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    for (const auto& freed : executable.graph->memory_of(CU_GRAPH_NODE_TYPE_MEM_FREE)) left.erase(freed);
    for (const auto& each : left)
        check(executable.frees_on_launch || !driver().contexts[each->owner].allocations.count(each->address));
    for (const auto& each : left) driver().contexts[each->owner].allocations[each->address] = each;
}

bool is_reference_count(unsigned count) { return count >= 1 && count <= INT_MAX; }

void release_user_object(CUuserObject handle, unsigned count) {
    std::shared_ptr<UserObject> object = driver().user_objects[handle];
    check(is_reference_count(count) && count <= object->callers_references);
    object->callers_references -= count;
    if (object->callers_references == 0) driver().user_objects.remove(handle);
}

}  // namespace

CUresult cuGraphCreate(CUgraph* handle, unsigned flags) {
    return call_in_context([&](Context& context) {
        check(handle && flags == 0);
        *handle = driver().graphs.add({&context});
    });
}

CUresult cuGraphDestroy(CUgraph handle) {
    return call_in_context([&](Context&) {
        for (const auto& capture : driver().captures) check(capture->graph != handle, CUDA_ERROR_ILLEGAL_STATE);
        check_unsafe_call();
        driver().graphs.remove(handle);
    });
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode* nodes, size_t* count) {
    return call([&] {
        const auto& all = driver().graphs[handle]->nodes;
        check(count);
        auto next = all.begin();
        for (size_t i = 0; nodes && i < *count; i++) nodes[i] = next == all.end() ? nullptr : (next++)->first;
        *count = nodes ? std::min(*count, all.size()) : all.size();
    });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
    return call([&] {
        for (const auto& [handle, graph] : driver().graphs.objects)
            if (graph->nodes.count(node)) return put(type, graph->nodes.at(node).type);
        throw CUDA_ERROR_INVALID_VALUE;
    });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph source, unsigned long long flags) {
    constexpr auto frees_on_launch = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    return call_in_context([&](Context&) {
        std::shared_ptr<Graph> graph = driver().graphs[source];
        check(!(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH), CUDA_ERROR_NOT_SUPPORTED);
        check(handle && !(flags & ~u64(frees_on_launch | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)));
        check_unsafe_call();
        if (!graph->memory_of(CU_GRAPH_NODE_TYPE_MEM_ALLOC).empty())
            for (const auto& [other, executable] : driver().executable_graphs.objects)
                check(executable->source != source);
        *handle = driver().executable_graphs.add(
            {graph->context, source, bool(flags & frees_on_launch), std::make_shared<const Graph>(*graph)});
    });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
    return call_on_stream(stream_handle, [&](Context&, const std::shared_ptr<Stream>& stream) {
        std::shared_ptr<ExecutableGraph> executable = driver().executable_graphs[handle];
        check(!stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        check(executable->context == stream->context);
        hand_over_allocations(*executable);
        WorkList previous = executable->last_launch ? WorkList{executable->last_launch} : WorkList{};
        executable->last_launch = submit(stream, [graph = executable->graph] { run_graph(*graph); }, previous);
        driver().activity["graph_launches"]++;
    });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
    return call_in_context([&](Context&) {
        check_unsafe_call();
        driver().executable_graphs.remove(handle);
    });
}

// As on the real driver, the destructor runs on another thread, and no call waits for it.
CUresult cuUserObjectCreate(CUuserObject* handle, void* pointer, CUhostFn destroy, unsigned references,
                            unsigned flags) {
    return call([&] {
        check(handle && destroy && is_reference_count(references) && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
        std::shared_ptr<void> lifetime(pointer, [destroy](void* data) { std::thread(destroy, data).detach(); });
        *handle = driver().user_objects.add({references, std::move(lifetime)});
    });
}

CUresult cuUserObjectRetain(CUuserObject handle, unsigned count) {
    return call([&] {
        check(is_reference_count(count));
        driver().user_objects[handle]->callers_references += count;
    });
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count) {
    return call([&] { release_user_object(handle, count); });
}

CUresult cuGraphRetainUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count, unsigned flags) {
    return call([&] {
        std::shared_ptr<Graph> graph = driver().graphs[graph_handle];
        std::shared_ptr<void> lifetime = driver().user_objects[handle]->lifetime;
        check(is_reference_count(count) && (flags == 0 || flags == CU_GRAPH_USER_OBJECT_MOVE));
        if (flags == CU_GRAPH_USER_OBJECT_MOVE) release_user_object(handle, count);
        graph->user_objects.push_back(lifetime);
    });
}
