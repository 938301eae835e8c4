// Follows the elements of small integer and bool tensors, such as shapes, as symbolic dims.
#pragma once

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// Tensors with more elements are not followed.
inline constexpr int64_t kMaxContents = 64;

// Sets the contents of `output`, which the node's shape rule has just given as output `index`.
void InferContents(InferContext& c, int index, Type& output);

// The elements of a small constant, or the inferred ones, if every one is known.
std::optional<Shape> KnownContents(const Value& value);

}  // namespace onnx_opt
