#pragma once

#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// For each element of `x`, the place of the last equal one in `keys`, or -1. Both are loaded and of
// one element type. NaN finds NaN.
absl::StatusOr<Ints> FindAll(const Tensor& x, const Tensor& keys);

}  // namespace onnx_opt
