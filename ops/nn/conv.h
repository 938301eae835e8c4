// Conv's shape rule and kernel, for the operators that build on them.
#pragma once

#include "onnx_opt/ops/nn/window.h"

namespace onnx_opt {

// The shape of the convolution of input 0, given the numbers of the other inputs. The bias may be
// left out.
absl::StatusOr<std::optional<Shape>> ConvShape(InferContext& c, int weights, int bias);

// For float or double tensors that have passed ConvShape(), and a `y` that is not empty.
absl::Status ConvolveInto(const Window& window, const Tensor& x, const Tensor& weights,
                          const Tensor* bias, Tensor& y);

// The same for 8-bit integers, less one zero point for `x` and one for each filter. `y` is int32.
absl::Status ConvolveBytesInto(const Window& window, const Tensor& x, int32_t x_zero,
                               const Tensor& weights, const int32_t* weight_zeros, Tensor& y);

}  // namespace onnx_opt
