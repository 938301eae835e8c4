#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "onnx_opt/passes/constant_pool.h"
#include "onnx_opt/passes/inference.h"

namespace onnx_opt {

// Computes nodes whose inputs are constant, with the executor's kernels. A large result is only
// promised, as a deferred tensor that is computed when the model is saved.
class Folder {
 public:
  Folder(const Inference& inference, ConstantPool& pool) : inference_(inference), pool_(pool) {}

  // The initializers that can stand for the node's outputs; empty if it should stay. If the only
  // objection is their size, the outputs get a const_value, so that later nodes can still fold.
  std::vector<Value*> TryFold(const Node& node);

  // Why the last node stayed, if its inputs are constant.
  std::string_view refusal() const { return refusal_; }
  // As TryFold(), for a rule's arithmetic on weights, whatever it adds to the file.
  absl::StatusOr<std::vector<Value*>> Fold(const Node& node);

 private:
  std::vector<Value*> Refuse(std::string_view reason);
  absl::StatusOr<std::vector<Tensor>> Compute(const Node& node);
  bool CanDefer(const Node& node) const;
  Tensor Defer(const Node& node, int output) const;
  const std::vector<Value*>* Recall(const Node& node) const;
  std::vector<Value*> Keep(const Node& node, const std::vector<Tensor>& results);
  // The number of kernels that loading the node's deferred result would run.
  int CostOf(const Node& node) const;

  const Inference& inference_;
  ConstantPool& pool_;
  // By Signature(). Deferred tensors cannot be compared, so this is what merges them.
  std::unordered_map<std::string, std::vector<Value*>> results_;
  std::unordered_map<const Value*, int> costs_;
  int64_t unsaved_bytes_ = 0;
  double steps_taken_ = 0;
  std::string_view refusal_;
};

}  // namespace onnx_opt
