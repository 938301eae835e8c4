#pragma once

#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// What Cast gives with its default attributes; the tensor itself if it has that type already.
absl::StatusOr<Tensor> Convert(const Tensor& loaded, DType to);

// Converts into a tensor that has been allocated with the same number of elements.
absl::Status ConvertInto(const Tensor& loaded, Tensor& out);

}  // namespace onnx_opt
