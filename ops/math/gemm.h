// Matrix products. They run in parallel, with the same bits at any number of threads.
#pragma once

#include <cstdint>

namespace onnx_opt {

// Element (i, j) is data[i * row_stride + j * column_stride].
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

// Exact, apart from wrapping around. The bytes of `a` are unsigned and those of `b`, after an
// exclusive or with `b_flip`, signed. Both have consecutive columns, and the rows of `a` are
// readable up to a multiple of four.
void Gemm(const MatrixProduct<uint8_t, int32_t>& product, uint8_t b_flip);

}  // namespace onnx_opt
