#pragma once

#include <map>
#include <memory>
#include <vector>

#include "onnx_opt/ir/model.h"
#include "onnx_opt/ops/op.h"
#include "onnx_opt/passes/facts.h"

namespace onnx_opt {

// Keeps each value's type at what can be proved about it, by the operators' shape rules. A dim that
// no rule can tell gets a symbol of its own.
class Inference {
 public:
  Inference(const Model& model, bool trust_dims);

  // Null for an operator that is unknown, or that the model defines itself.
  const OpDef* Definition(OpId op) const;
  // The imported version of the operator's domain, and that of ONNX's own.
  int Opset(OpId op) const;
  int opset() const { return opset_; }

  // Forgets all dims and facts, and starts from these types for the main graph's inputs.
  void Reset(std::span<const Type> input_types);
  // Infers the whole model until nothing more is learned.
  void InferModel();
  // Infers one node and its subgraphs. Returns whether the type of an output has changed.
  bool InferNode(const Node& node) { return Infer(node, /*learn=*/true); }
  // The same for a node that may never run, so that its success implies nothing.
  void InferProposal(const Node& node) { Infer(node, /*learn=*/false); }

  // The first node in the main graph that could not run, as of the last InferModel().
  const absl::Status& contradiction() const { return contradiction_; }

 private:
  class Context;

  bool Infer(const Node& node, bool learn);
  void InferNodes(const Graph& graph);
  std::vector<Type> InferSubgraph(const Graph& graph, std::span<const Type> inputs);
  bool Update(Value& value, Type inferred);
  Facts& FactsOf(const Graph& graph);

  const Model& model_;
  const bool trust_dims_;
  const int opset_;
  // By OpId::index(), filled on first use.
  mutable std::vector<std::optional<const OpDef*>> definitions_;
  std::map<const Graph*, Facts> facts_;
  absl::Status contradiction_;
  int depth_ = 0;
};

// `type` with what it leaves open taken from `other`, which describes the same value.
Type Completed(Type type, const Type& other);

// `type` with only its kind and element type, and its rank if `keep_rank`.
Type WithoutDims(const Type& type, bool keep_rank);

}  // namespace onnx_opt
