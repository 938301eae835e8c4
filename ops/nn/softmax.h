#pragma once

#include <cmath>

#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// The axes along which Softmax, LogSoftmax or Hardmax works: one, or before opset 13 all from one.
absl::StatusOr<Ints> SoftmaxAxes(const OpContext& c, int rank);

// For float and double. `y` may be `x`.
template <typename T>
void SoftmaxRow(const T* x, T* y, int64_t size) {
  const RowKernels<T>& rows = SimdRows<T>();
  const T factor = 1 / rows.exponentiate(x, y, size, rows.largest(x, size));
  rows.multiply(y, 1, &factor, 0, y, size);
}

// Here `y` is not `x`.
template <typename T>
void LogSoftmaxRow(const T* x, T* y, int64_t size) {
  const RowKernels<T>& rows = SimdRows<T>();
  const T largest = rows.largest(x, size);
  rows.normalize(x, y, size, largest, 1, -std::log(rows.exponentiate(x, y, size, largest)));
}

}  // namespace onnx_opt
