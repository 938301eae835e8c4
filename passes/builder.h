// Builds graphs node by node, with each value's type and shape known as soon as it exists.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// An empty model of this opset, with the oldest IR version that fits it.
Model NewModel(int opset);

// Gives the node's outputs the types that follow from those of its inputs, taking dims of one name
// to be equal. Imports version 1 of its domain if the model has none. Fails if the node could never
// run; the outputs of an unknown operator outside ONNX's domain stay unknown.
absl::Status InferOutputs(Model& model, const Node& node);

// Appends to a graph. A step that fails gives values of unknown type, and status() keeps the first
// error, so that it is enough to look once at the end.
class GraphBuilder {
 public:
  explicit GraphBuilder(Model& model) : GraphBuilder(model, model.graph()) {}
  GraphBuilder(Model& model, Graph& graph) : model_(model), graph_(graph) {}

  // A dim is a number, Dim::Symbol("batch"), or Dim() if unknown.
  Value* Input(std::string name, DType dtype, Shape shape);
  Value* Constant(Tensor tensor, std::string name = "");
  // Null stands for an input that is left out.
  Value* Add(OpId op, const std::vector<Value*>& inputs, std::vector<Attribute> attributes = {});
  std::vector<Value*> AddMulti(OpId op, const std::vector<Value*>& inputs,
                               std::vector<Attribute> attributes, int num_outputs);
  // Returns the output: `value`, or an Identity of it where it cannot take the name.
  Value* Output(std::string name, Value* value);

  // A body for an attribute of If, Loop or Scan. It can read the values built so far, and must be
  // given to Add() or dropped before the model is.
  std::shared_ptr<Graph> Subgraph(std::string name,
                                  const std::function<void(GraphBuilder&)>& build);

  const absl::Status& status() const { return status_; }

 private:
  Model& model_;
  Graph& graph_;
  absl::Status status_;
};

}  // namespace onnx_opt
