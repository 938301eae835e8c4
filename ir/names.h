#pragma once

#include <string>
#include <unordered_map>

#include "onnx_opt/ir/graph.h"

namespace onnx_opt {

// Names under which every edge of a graph can be written down. A value keeps its own name unless it
// has none or another value needs it; inputs come first, then outputs.
class ValueNames {
 public:
  // Whether a subgraph may reuse a name of an enclosing graph that it does not read.
  enum class Shadowing { kAllowed, kRenamed };

  // Each value goes by its own name.
  ValueNames() = default;
  explicit ValueNames(const Graph& graph, Shadowing shadowing = Shadowing::kAllowed);

  // "" for null.
  const std::string& operator()(const Value* value) const;

 private:
  friend void MakeNamesUnique(Graph& graph);

  std::unordered_map<const Value*, std::string> changed_;
};

// Renames values so that none shadows or repeats another, and nodes so that no graph has two of one
// name.
void MakeNamesUnique(Graph& graph);

// The values that a graph's value_info describes, in order.
std::vector<const Value*> DescribedValues(const Graph& graph, bool with_inputs_and_outputs);

}  // namespace onnx_opt
