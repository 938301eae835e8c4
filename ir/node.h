#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnx_opt/ir/attribute.h"
#include "onnx_opt/ir/op_id.h"
#include "onnx_opt/ir/value.h"

namespace onnx_opt {

// One application of an operator. It lives as long as its graph, even after it is removed.
class Node : public Annotated {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  OpId op() const { return op_; }
  const std::string& op_type() const { return op_.type(); }
  const std::string& domain() const { return op_.domain(); }
  // Whether this is the standard operator of that name.
  bool Is(std::string_view type) const { return op_.type() == type && op_.is_standard(); }
  // "Conv node 'stem'", for messages.
  std::string Describe() const;

  Graph* graph() const { return graph_; }
  bool is_removed() const { return is_removed_; }
  // Neighbours in the graph's order; null at its ends.
  Node* previous() const { return previous_; }
  Node* next() const { return next_; }

  // An optional input or output that is left out is null, as is any index past the end.
  std::span<Value* const> inputs() const { return inputs_; }
  std::span<Value* const> outputs() const { return outputs_; }
  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  Value* input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  Value* output(size_t index = 0) const {
    return index < outputs_.size() ? outputs_[index] : nullptr;
  }

  // Grows the list if needed.
  void SetInput(int index, Value* value);
  void ResizeInputs(int count);
  Value* AddOutput(std::string name = "");
  // Leaves out an output, which must have no uses; num_outputs() as the index adds an omitted one.
  void OmitOutput(int index);
  // Drops the omitted inputs and outputs at the ends of their lists.
  void TrimOmitted();

  std::span<const Attribute> attributes() const { return attributes_; }
  const Attribute* FindAttribute(std::string_view name) const;
  // Replaces the attribute of the same name, if any.
  void SetAttribute(Attribute attribute);
  void RemoveAttribute(std::string_view name);

  // Null if the attribute is absent or of another type.
  template <typename T>
  const T* Find(std::string_view name) const {
    const Attribute* attribute = FindAttribute(name);
    return attribute ? attribute->get<T>() : nullptr;
  }
  int64_t GetInt(std::string_view name, int64_t fallback) const;
  float GetFloat(std::string_view name, float fallback) const;
  std::string_view GetString(std::string_view name, std::string_view fallback) const;
  Ints GetInts(std::string_view name, Ints fallback = {}) const;
  Graph* GetGraph(std::string_view name) const;

  // The graphs of all attributes.
  std::vector<Graph*> subgraphs() const;

  // A word for the pass that is running. Others may have left anything in it.
  mutable int64_t scratch = 0;

 private:
  friend class Graph;

  Node(Graph* graph, OpId op) : op_(op), graph_(graph) {}

  OpId op_;
  Graph* graph_;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  std::vector<Value*> inputs_;
  // Where each input's Use stands in that value's list, so that it is removed in constant time.
  std::vector<int> use_positions_;
  std::vector<Value*> outputs_;
  std::vector<Attribute> attributes_;
  std::string name_;
  bool is_removed_ = false;
};

}  // namespace onnx_opt
