// What has changed about each operator from one opset to the next, other than its types.
#pragma once

#include <span>
#include <string_view>

#include "onnx_opt/passes/surgery/known.h"

namespace onnx_opt {

// Edits one node. The nodes that it adds are in the form of the target opset.
class NodeEditor {
 public:
  NodeEditor(Node& node, const Known& known, int target);

  Node& node() const { return *node_; }
  int target() const { return target_; }
  const Known& known() const { return known_; }
  // Of the node as it was; unknown for one that is left out.
  const Type& input_type(size_t i) const;

  // Each is added in front of the node.
  Value* Constant(const Tensor& tensor);
  Value* Before(OpId op, const std::vector<Value*>& inputs, std::vector<Attribute> attributes = {});
  // Adds a node behind it that takes over its first output. `others` follow that as inputs.
  Node& After(OpId op, std::vector<Value*> others, std::vector<Attribute> attributes = {});
  void Rename(OpId op);

 private:
  Node* node_;
  const Known& known_;
  const int target_;
  std::vector<Type> input_types_;
};

struct OpsetChange {
  // Separated by spaces.
  std::string_view ops;
  int version;
  // Either may be null.
  absl::Status (*up)(NodeEditor&);
  absl::Status (*down)(NodeEditor&);
};

// By rising version.
std::span<const OpsetChange> OpsetChanges();

}  // namespace onnx_opt
