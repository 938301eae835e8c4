#include "onnx_opt/ir/traverse.h"

#include "absl/container/flat_hash_set.h"

namespace onnx_opt {
namespace {

absl::Status SortNodes(Graph& graph) {
  enum Mark { kUnseen, kOpen, kPlaced };
  struct Frame {
    Node* node;
    std::vector<Value*> dependencies;
    size_t next = 0;
  };
  for (const Node* node : graph) node->scratch = kUnseen;
  // Depth first, on a stack of its own since chains can be millions of nodes long.
  std::vector<Frame> stack;
  const auto open = [&](Node* node) {
    node->scratch = kOpen;
    stack.push_back({node, Dependencies(*node)});
  };
  for (Node* root : graph) {
    open(root);
    while (!stack.empty()) {
      Frame& frame = stack.back();
      if (frame.next == frame.dependencies.size()) {
        frame.node->scratch = kPlaced;
        graph.Move(frame.node, root);
        stack.pop_back();
        continue;
      }
      Node* producer = frame.dependencies[frame.next++]->producer();
      if (!producer || producer->graph() != &graph || producer->scratch == kPlaced) continue;
      if (producer->scratch == kOpen) {
        return Invalid("the graph has a cycle through ", producer->Describe());
      }
      open(producer);
    }
  }
  return absl::OkStatus();
}

}  // namespace

void ForEachNode(const Graph& graph, const std::function<void(Node&)>& visit) {
  for (Node* node : graph) {
    visit(*node);
    for (const Graph* subgraph : node->subgraphs()) ForEachNode(*subgraph, visit);
  }
}

std::vector<Graph*> AllGraphs(Graph& graph) {
  std::vector<Graph*> graphs = {&graph};
  ForEachNode(graph, [&](const Node& node) {
    for (Graph* subgraph : node.subgraphs()) graphs.push_back(subgraph);
  });
  return graphs;
}

std::vector<Value*> DefinedValues(const Graph& graph) {
  std::vector<Value*> values(graph.inputs().begin(), graph.inputs().end());
  for (Value* value : graph.initializers()) {
    if (!value->is_graph_input()) values.push_back(value);
  }
  for (const Node* node : graph) {
    for (Value* value : node->outputs()) {
      if (value) values.push_back(value);
    }
  }
  return values;
}

bool IsWithin(const Graph* inner, const Graph* outer) {
  while (inner && inner != outer) inner = inner->outer();
  return inner != nullptr;
}

std::vector<Value*> Captures(const Graph& graph) {
  std::vector<Value*> captures;
  absl::flat_hash_set<const Value*> seen;
  const auto note = [&](std::span<Value* const> values) {
    for (Value* value : values) {
      if (value && !IsWithin(value->graph(), &graph) && seen.insert(value).second) {
        captures.push_back(value);
      }
    }
  };
  ForEachNode(graph, [&](const Node& node) {
    note(node.inputs());
    for (const Graph* subgraph : node.subgraphs()) note(subgraph->outputs());
  });
  note(graph.outputs());
  return captures;
}

std::vector<Value*> Dependencies(const Node& node) {
  std::vector<Value*> values(node.inputs().begin(), node.inputs().end());
  std::erase(values, nullptr);
  for (const Graph* subgraph : node.subgraphs()) {
    const std::vector<Value*> captures = Captures(*subgraph);
    values.insert(values.end(), captures.begin(), captures.end());
  }
  return values;
}

absl::Status SortTopologically(Graph& graph) {
  for (Graph* each : AllGraphs(graph)) RETURN_IF_ERROR(SortNodes(*each));
  return absl::OkStatus();
}

}  // namespace onnx_opt
