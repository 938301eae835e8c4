// MatMul's broadcasting, for the operators that share it.
#pragma once

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// Sets output 0 to the type of the product of inputs `a` and `b`.
absl::Status InferProduct(InferContext& c, int a, int b, DType dtype);

// A batch of products of [m,k] by [k,n] matrices.
struct MatMulBatch {
  MatMulBatch(Ints a, Ints b);

  int64_t size() const { return std::ssize(a_indices); }
  double work_per_product() const { return 1.0 * m * n * k; }

  int64_t m;
  int64_t n;
  int64_t k;
  // For each product, the number of its matrix in each operand.
  Ints a_indices;
  Ints b_indices;
};

// For tensors of one widened type.
absl::Status MatMulInto(const Tensor& a, const Tensor& b, Tensor& y);

}  // namespace onnx_opt
