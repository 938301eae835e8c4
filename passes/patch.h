#pragma once

#include <string>
#include <vector>

#include "onnx_opt/passes/folder.h"

namespace onnx_opt {

using Values = std::vector<const Value*>;
using Attributes = std::vector<Attribute>;

// The nodes and constants that a rule proposes. They are typed as soon as they are added, but
// nothing reads them until the driver commits the patch; if it does not, they are taken back. A
// step that fails, such as an operator that the model's opset lacks, spoils the patch and gives a
// value of unknown type.
class Patch {
 public:
  Patch(const Node& root, Inference& inference, ConstantPool& pool, Folder& folder);
  Patch(const Patch&) = delete;
  Patch& operator=(const Patch&) = delete;
  // Removes what nothing has come to use.
  ~Patch() { Clear(); }

  int opset() const { return inference_.opset(); }

  const Value* Add(OpId op, const Values& inputs, Attributes attributes = {});
  Values AddMulti(OpId op, const Values& inputs, Attributes attributes, int num_outputs);
  // A node like this one on other inputs, with `changes` in place of attributes of the same name.
  // A change without a payload removes the attribute.
  const Node& Copy(const Node& node, const Values& inputs, const Attributes& changes = {});
  // Copies a subgraph's nodes, and returns what stands for its outputs.
  Values Splice(const Graph& graph, const Values& inputs);

  const Value* Constant(const Tensor& tensor);
  // An int64 vector.
  const Value* IntList(const Ints& ints) { return Constant(Tensor::Vector(ints)); }
  const Value* Scalar(DType dtype, double number);
  // Computes an operator on constants, instead of adding it to the graph.
  const Value* Fold(OpId op, const Values& inputs, Attributes attributes = {});
  // Fold() if the inputs are constants, else Add().
  const Value* AddOrFold(OpId op, const Values& inputs, Attributes attributes = {});

  // Nodes are added in front of the root unless this names another place.
  void InsertBefore(const Node& node);
  // The first place at which the value is available, in the graph that is being patched.
  void InsertAfter(const Value* value);
  // The first node of the graph that will follow what is added now.
  const Node& follower() const;
  // Also replaces a value other than the root's outputs. The new nodes must precede its users.
  void Replace(const Value* value, const Value* replacement);

  // By how many nodes the graph shrinks if `result` replaces the root's first output, and the
  // calls of Replace() take effect.
  int Gain(const Value* result = nullptr) const;
  // Takes back all that has been added.
  void Clear();

 private:
  friend class Driver;

  Node& Insert(OpId op, const Values& inputs, Attributes attributes, int num_outputs);
  void Check(Node& node);
  // Why the patch cannot be committed; empty if it can.
  std::string_view Objection() const;

  Inference& inference_;
  ConstantPool& pool_;
  Folder& folder_;
  const Node& root_;
  Node* position_;
  std::vector<Node*> nodes_;
  std::vector<Value*> constants_;
  std::vector<std::pair<Value*, Value*>> replacements_;
  // Constants that were folded and that nothing else uses, so that the result takes their room.
  std::vector<const Value*> consumed_;
  std::string_view failure_;
};

}  // namespace onnx_opt
