#pragma once

#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// Arithmetic on tensors of one widened type, or int32, that broadcast to `y`, which may be `a`.
absl::Status AddInto(const Tensor& a, const Tensor& b, Tensor& y);
absl::Status MultiplyInto(const Tensor& a, const Tensor& b, Tensor& y);
absl::Status SubtractInto(const Tensor& a, const Tensor& b, Tensor& y);
absl::Status DivideInto(const Tensor& a, const Tensor& b, Tensor& y);

}  // namespace onnx_opt
