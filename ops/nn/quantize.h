// The arithmetic of quantization. Scales and zero points are of any numeric type, and have dims
// that broadcast to those of the data.
#pragma once

#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// y = x - zero_point, for a float or double `y`. The zero point may be null.
absl::Status SubtractZeroPoint(const Tensor& x, const Tensor* zero_point, Tensor& y);

// y = saturate(round(x / scale) + zero_point), for a float `x`.
absl::Status QuantizeInto(const Tensor& x, const Tensor& scale, const Tensor& zero_point, Tensor& y,
                          bool saturate_floats = true);

}  // namespace onnx_opt
