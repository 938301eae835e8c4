// Kernels compute in a few wide types, and convert their results once.
#pragma once

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// Float for floats of up to 32 bits, else double.
DType RealWorkingType(DType dtype);

// Has `compute` fill a tensor of the working type, and converts that into `out`. Doubles
// become integers by truncation, and saturate.
absl::Status ComputeAs(DType working, Tensor& out,
                       absl::FunctionRef<absl::Status(Tensor&)> compute);

// Integers that sort as the elements do. NaNs are equal and greatest, and so are both zeros equal.
// A complex element gives two keys.
absl::StatusOr<std::vector<uint64_t>> OrderKeys(const Tensor& x);

}  // namespace onnx_opt
