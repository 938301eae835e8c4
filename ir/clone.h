#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// Copies nodes and graphs, rewiring each to the copies of what it reads. Values that were neither
// copied nor bound, such as captures, are read as they are. Tensors are shared.
class Cloner {
 public:
  // Gives the attribute that stands in for a reference, or nullopt to leave it out.
  using Resolver = std::function<std::optional<Attribute>(const Attribute& reference)>;

  explicit Cloner(Resolver resolve = nullptr) : resolve_(std::move(resolve)) {}

  // Copies will read `to`, which may be null, where the originals read `from`.
  void Bind(const Value* from, Value* to) { copies_[from] = to; }
  Value* Lookup(Value* value) const;

  // Each inserts in front of `position` in `target`; null stands for the end.
  Node* CloneNode(const Node& node, Graph& target, Node* position);
  // Copies the initializers and nodes, and returns what stands for the outputs. The inputs must
  // have been bound.
  std::vector<Value*> Splice(const Graph& source, Graph& target, Node* position);

  // `target` must be empty.
  void CloneGraph(const Graph& source, Graph& target);
  Attribute CloneAttribute(const Attribute& attribute);

 private:
  void Describe(const Value& from, Value* to);
  void CloneInitializer(Value& value, Graph& target);

  Resolver resolve_;
  std::unordered_map<const Value*, Value*> copies_;
};

// The graphs must be in topological order.
std::unique_ptr<Graph> Clone(const Graph& graph);
Model Clone(const Model& model);
// The header and the functions, with an empty main graph and no training info.
Model CloneWithoutGraph(const Model& model);

}  // namespace onnx_opt
