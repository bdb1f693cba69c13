#include "driver/graph.h"

#include <algorithm>

namespace standin {

CUgraphNode Graph::add(Node node) {
    CUgraphNode handle = new_handle<CUgraphNode>();
    nodes.emplace(handle, std::move(node));
    return handle;
}

std::vector<CUgraphNode> Graph::schedule(std::vector<CUgraphNode> last) const {
    std::vector<CUgraphNode> order, pending = std::move(last);
    std::set<CUgraphNode> opened, scheduled;
    std::sort(pending.begin(), pending.end());
    while (!pending.empty()) {
        CUgraphNode node = pending.back();
        if (opened.insert(node).second) {
            const std::vector<CUgraphNode>& dependencies = nodes.at(node).dependencies;
            auto added = pending.insert(pending.end(), dependencies.begin(), dependencies.end());
            std::sort(added, pending.end());
            continue;
        }
        pending.pop_back();
        if (scheduled.insert(node).second) order.push_back(node);
    }
    return order;
}

std::set<std::shared_ptr<Allocation>> Graph::memory_of(CUgraphNodeType type) const {
    std::set<std::shared_ptr<Allocation>> found;
    for (const auto& [handle, node] : nodes)
        if (node.type == type) found.insert(node.memory.front());
    return found;
}

CUresult add_node(CUgraphNode* handle, CUgraph graph_handle, const CUgraphNode* dependencies, size_t dependency_count,
                  const std::function<Node(Context&)>& make) {
    return call_in_context([&](Context& context) {
        std::shared_ptr<Graph> graph = driver().graphs[graph_handle];
        check(handle && graph->context == &context && (dependencies || dependency_count == 0));
        Node node = make(context);
        node.dependencies.assign(dependencies, dependencies + dependency_count);
        check(std::set(node.dependencies.begin(), node.dependencies.end()).size() == dependency_count);
        for (CUgraphNode dependency : node.dependencies) check(graph->nodes.count(dependency));
        *handle = graph->add(std::move(node));
    });
}

}  // namespace standin
