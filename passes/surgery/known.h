#pragma once

#include <unordered_map>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// What can be inferred about a model's values, held apart so that the model keeps what it declares.
// It covers the values that existed when it was made.
class Known {
 public:
  explicit Known(const Model& model, bool trust_dims = false);

  const Type& type(const Value* value) const;
  // Of an initializer or a Constant node; else null.
  const Tensor* constant(const Value* value) const;
  // The elements of a small integer tensor, whether they are stored or computed.
  std::optional<Shape> contents(const Value* value) const;
  std::optional<Ints> ints(const Value* value) const;

 private:
  // The value itself if it is not covered.
  const Value& TwinOf(const Value* value) const;

  Model copy_;
  std::unordered_map<const Value*, const Value*> twins_;
};

// Whether the node is one of these standard operators, which are separated by spaces.
bool IsOneOf(const Node& node, std::string_view ops);

}  // namespace onnx_opt
