// Work on weights that takes little memory however large they are.
#pragma once

#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// A tensor of floats in another such type. A large one is converted only when it is read.
Tensor Converted(const Tensor& tensor, DType to);

// The largest finite magnitude in a tensor of type float.
absl::StatusOr<float> LargestMagnitude(const Tensor& tensor);

}  // namespace onnx_opt
