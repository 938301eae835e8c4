// Kernels compute in a few wide types, and convert their results once.
#pragma once

#include <bit>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// Float for floats of up to 32 bits, else double.
DType RealWorkingType(DType dtype);

// Has `compute` fill a tensor of the working type, and converts that into `out`. Doubles
// become integers by truncation, and saturate.
absl::Status ComputeAs(DType working, Tensor& out,
                       absl::FunctionRef<absl::Status(Tensor&)> compute);

// An integer that sorts as the number does. NaNs are equal and greatest, and both zeros are equal.
inline uint64_t OrderKey(uint64_t value) { return value; }
inline uint64_t OrderKey(int64_t value) { return value ^ INT64_MIN; }
inline uint64_t OrderKey(double value) {
  const auto bits = std::bit_cast<int64_t>(value + 0.0);
  return std::isnan(value) ? UINT64_MAX : bits ^ (bits >> 63 | INT64_MIN);
}

// The same for all elements, of any type. A complex element gives two keys.
absl::StatusOr<std::vector<uint64_t>> OrderKeys(const Tensor& x);

}  // namespace onnx_opt
