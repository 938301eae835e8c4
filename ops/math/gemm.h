// Matrix products. They run in parallel, with the same bits at any number of threads.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace onnx_opt {

// So many multiplications are worth handing to another thread.
inline constexpr int64_t kProductWorkPerTask = 1 << 18;

// Element (i, j) is data[i * row_stride + j * column_stride]. On the right of a product, one of the
// strides must be 1.
template <typename T>
struct MatrixView {
  const T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  // Only for a right operand with consecutive columns: where each row starts, in place of a stride.
  const int64_t* row_offsets = nullptr;

  MatrixView Transposed() const { return {data, column_stride, row_stride}; }
  const T* row(int64_t i) const { return data + (row_offsets ? row_offsets[i] : i * row_stride); }
};

// c[m,n] = a[m,k] * b[k,n]
template <typename T, typename Sum = T>
struct MatrixProduct {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatrixView<T> a;
  MatrixView<T> b;
  Sum* c = nullptr;
  int64_t c_row_stride = n;
  // Adds to what `c` holds.
  bool accumulate = false;
  // Optional: m numbers, each of which is added to a row.
  const Sum* row_bias = nullptr;
};

void Gemm(const MatrixProduct<float>& product);
void Gemm(const MatrixProduct<double>& product);

// A matrix of 8-bit integers, less a zero point for each row (on the left of a product) or
// each column (on the right).
struct QuantizedMatrix {
  const uint8_t* bytes;
  bool is_signed;
  const int32_t* zero_points;
  // Only on the right: where each row starts, unless they are dense.
  const int64_t* row_offsets = nullptr;
};

// c[m,n] = a[m,k] * b[k,n], exact apart from wrapping around.
void Gemm(int64_t m, int64_t n, int64_t k, QuantizedMatrix a, QuantizedMatrix b, int32_t* c);

// Runs `count` tasks that each multiply matrices, with about `work` multiplications. The threads
// share either the tasks or, if those are few, each product.
void ForEachProduct(int64_t count, double work, absl::FunctionRef<void(int64_t)> task);

}  // namespace onnx_opt
