#pragma once

#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// y = a + b and y = a * b, for tensors of one widened type that broadcast to `y`, which may be `a`.
absl::Status AddInto(const Tensor& a, const Tensor& b, Tensor& y);
absl::Status MultiplyInto(const Tensor& a, const Tensor& b, Tensor& y);

}  // namespace onnx_opt
