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

}  // namespace onnx_opt
