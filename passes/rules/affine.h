// Index tensors of any size, made of Range, sums and products, as functions of the position.
#pragma once

#include <optional>

#include "onnx_opt/ir/node.h"

namespace onnx_opt {

// The element at (i0, i1, ...) is offset + i0 * steps[0] + i1 * steps[1] + ...
struct Affine {
  Dim offset;
  Shape steps;
};

std::optional<Affine> AffineOf(const Value* value);

// The result of a comparison of integers, if it is the same for all elements and all inputs.
std::optional<bool> CertainOutcome(const Node& comparison);

}  // namespace onnx_opt
