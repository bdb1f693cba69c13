// Graphs: work that is described once, and runs at each launch.
#pragma once

#include "driver/state.h"

namespace standin {

// One operation. A stream runs it at once, unless it is capturing and adds it to a graph.
struct Node {
    CUgraphNodeType type;
    std::function<void()> task;
    // The memory and code that it uses. An allocation or free node has just its own allocation.
    std::vector<std::shared_ptr<Allocation>> memory;
    std::vector<CUgraphNode> dependencies = {};
};

struct Graph {
    Context* context;
    std::map<CUgraphNode, Node> nodes = {};  // handles only grow, so these are in the order of their creation
    std::vector<std::shared_ptr<void>> user_objects = {};

    CUgraphNode add(Node node);

    // The given nodes and all that they depend on, each after its dependencies. Later nodes come as early as they
    // can, so that a missing dependency gives a wrong answer.
    std::vector<CUgraphNode> schedule(std::vector<CUgraphNode> last) const;

    // What its nodes of one type allocate or free.
    std::set<std::shared_ptr<Allocation>> memory_of(CUgraphNodeType type) const;
};

struct ExecutableGraph {
    Context* context;
    CUgraph source;
    bool frees_on_launch;
    std::shared_ptr<const Graph> graph;  // a copy, which each launch keeps until it ends
    std::shared_ptr<Work> last_launch = nullptr;
};

// A reference to `lifetime` stands for a reference to the object, whose destructor runs when the last one goes.
struct UserObject {
    u64 callers_references;
    std::shared_ptr<void> lifetime;
};

// The body of each cuGraphAdd...Node call.
CUresult add_node(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies, size_t dependency_count,
                  const std::function<Node(Context&)>& make);

}  // namespace standin
