// Walks over nested graphs.
#pragma once

#include <functional>
#include <vector>

#include "onnx_opt/ir/graph.h"

namespace onnx_opt {

// Visits each node in order, and after it the nodes of its subgraphs. `visit` may edit the graph.
void ForEachNode(const Graph& graph, const std::function<void(Node&)>& visit);

// The graph and all graphs nested in it, outer ones first.
std::vector<Graph*> AllGraphs(Graph& graph);

// The inputs, initializers and node outputs of one graph.
std::vector<Value*> DefinedValues(const Graph& graph);

// Whether `inner` is `outer` or lies inside it.
bool IsWithin(const Graph* inner, const Graph* outer);

// The values of enclosing graphs that a graph or its subgraphs read, each once, in order of use.
std::vector<Value*> Captures(const Graph& graph);

// All that a node reads: its inputs other than null, then the captures of its subgraphs.
std::vector<Value*> Dependencies(const Node& node);

// Orders the nodes of a graph and its subgraphs so that producers come before their users. A
// graph that is in order stays as it is. Fails on a cycle, naming a node on it.
absl::Status SortTopologically(Graph& graph);

}  // namespace onnx_opt
