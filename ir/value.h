#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnx_opt/ir/annotations.h"
#include "onnx_opt/ir/status.h"
#include "onnx_opt/ir/tensor.h"
#include "onnx_opt/ir/type.h"

namespace onnx_opt {

class Graph;
class Node;

// Input `index` of `node`.
struct Use {
  Node* node;
  int index;
  bool operator==(const Use&) const = default;
};

// Output `index` of `graph`.
struct OutputUse {
  Graph* graph;
  int index;
  bool operator==(const OutputUse&) const = default;
};

// A graph input, an initializer or a node's output. It lives as long as its graph.
class Value : public Annotated {
 public:
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  // Edges are pointers, so a name may be empty or repeated until the model is saved.
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  const Type& type() const { return type_; }
  void set_type(Type type) { type_ = std::move(type); }
  DType dtype() const { return type_.dtype; }
  void set_dtype(DType dtype);
  const std::optional<Shape>& shape() const { return type_.shape; }
  void set_shape(std::optional<Shape> shape);
  // -1 if unknown.
  int rank() const { return type_.rank(); }

  // Null if unknown. It is saved only if the value is an initializer.
  const Tensor* const_value() const { return const_value_.get(); }
  void set_const_value(std::optional<Tensor> tensor);
  // The data of a sparse initializer.
  const SparseTensor* sparse_value() const { return sparse_value_.get(); }
  // const_value(), unless it is only the default of an input that callers can override.
  const Tensor* constant() const { return is_graph_input_ ? nullptr : const_value(); }

  // Null for inputs and initializers.
  Node* producer() const { return producer_; }
  // Among the producer's outputs; -1 without one.
  int index() const { return index_; }
  // The graph that defines the value.
  Graph* graph() const { return graph_; }

  // Nodes of nested graphs that capture the value are included. Edits invalidate the span.
  std::span<const Use> uses() const { return uses_; }
  std::span<const OutputUse> output_uses() const { return output_uses_; }
  // The nodes of uses(), each once.
  std::vector<Node*> consumers() const;
  // These two count graph outputs as uses.
  bool IsUsed() const { return !uses_.empty() || is_graph_output(); }
  bool HasOneUse() const { return uses_.size() + output_uses_.size() == 1; }

  bool is_graph_input() const { return is_graph_input_; }
  bool is_graph_output() const { return !output_uses_.empty(); }
  bool is_initializer() const { return is_initializer_; }

  // Makes every user read `replacement`. For a graph output this fails and changes nothing, unless
  // `replace_graph_outputs` is set; the output then goes by the replacement's name.
  absl::Status replace_all_uses_with(Value* replacement, bool replace_graph_outputs = false);

  // The place in the value_info list that it was read from, which saving keeps; otherwise -1.
  int info_position() const { return info_position_; }
  void set_info_position(int position) { info_position_ = position; }

 private:
  friend class Graph;
  friend class Node;

  Value(Graph* graph, std::string name) : name_(std::move(name)), graph_(graph) {}

  std::string name_;
  Type type_;
  Graph* graph_;
  Node* producer_ = nullptr;
  std::vector<Use> uses_;
  std::vector<OutputUse> output_uses_;
  std::unique_ptr<Tensor> const_value_;
  std::unique_ptr<SparseTensor> sparse_value_;
  int index_ = -1;
  int info_position_ = -1;
  bool is_graph_input_ = false;
  bool is_initializer_ = false;
  bool in_initializer_list_ = false;
};

// The type of a value that holds this tensor.
Type TypeOf(const Tensor& tensor);

}  // namespace onnx_opt
