// MatMul, Gemm and Det.
#include "onnx_opt/ops/math/matmul.h"

#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/binary.h"
#include "onnx_opt/ops/math/broadcast.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/families.h"
#include "onnx_opt/ops/math/gemm.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

template <typename T>
void Multiply(const MatrixProduct<T>& p) {
  if constexpr (std::is_floating_point_v<T>) {
    Gemm(p);
  } else {
    for (int64_t i = 0; i < p.m; ++i) {
      T* row = p.c + i * p.c_row_stride;
      std::fill_n(row, p.n, 0);
      for (int64_t l = 0; l < p.k; ++l) {
        const T factor = p.a.row(i)[l * p.a.column_stride];
        for (int64_t j = 0; j < p.n; ++j) row[j] += factor * p.b.row(l)[j * p.b.column_stride];
      }
    }
  }
}

absl::Status InferMatMul(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  return InferProduct(c, 0, 1, dtype);
}

// Whether doubles hold all the sums in a product of int64 matrices.
bool IsExactInDoubles(const Tensor& a, const Tensor& b) {
  const auto magnitude = [](const Tensor& x) {
    double largest = 0;
    for (const int64_t v : x.elements<int64_t>()) largest = std::max(largest, std::fabs(v));
    return largest;
  };
  return magnitude(a) * magnitude(b) * a.dim(-1) < 0x1p52;
}

absl::Status RunMatMul(KernelContext& c) {
  const auto multiply = [](KernelContext& wide) {
    return MatMulInto(wide.input(0), wide.input(1), wide.output(0));
  };
  if (c.input(0).dtype() != DType::kInt64 || !IsExactInDoubles(c.input(0), c.input(1))) {
    return multiply(c);
  }
  return RunConverted(c, [](DType) { return DType::kDouble; }, multiply);
}

bool IsTransposed(const OpContext& c, int input) {
  return c.node().GetInt(input == 0 ? "transA" : "transB", 0) != 0;
}

absl::Status InferGemm(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  RETURN_IF_ERROR(RequireRank(c, 0, 2));
  RETURN_IF_ERROR(RequireRank(c, 1, 2));
  const auto dim = [&](int input, int axis) {
    return c.input(input).shape ? c.input(input).dim(axis ^ IsTransposed(c, input)) : Dim();
  };
  RETURN_IF_ERROR(c.Unify(dim(0, 1), dim(1, 0), "inner sizes").status());
  return c.SetOutput(0, dtype, Shape{dim(0, 0), dim(1, 1)});
}

// Integers stay exact if the factor is whole.
absl::Status ScaleInto(const Tensor& x, float factor, Tensor& y) {
  const bool is_exact = IsFloat(x.dtype()) || factor == std::trunc(factor);
  const DType dtype = is_exact ? x.dtype() : DType::kDouble;
  ASSIGN_OR_RETURN(const Tensor scalar, Convert(Tensor::Scalar(factor), dtype));
  if (is_exact) return MultiplyInto(x, scalar, y);
  ASSIGN_OR_RETURN(Tensor real, Convert(x, dtype));
  RETURN_IF_ERROR(MultiplyInto(real, scalar, real));
  return ConvertInto(real, y);
}

absl::Status RunGemm(KernelContext& c) {
  Tensor& y = c.output(0);
  RETURN_IF_ERROR(VisitNumber(y.dtype(), [&]<typename Number>(Number) {
    using T = Wrapping<Number>;
    const auto view = [&](int i) {
      const MatrixView<T> stored = {c.input(i).data<T>(), c.input(i).dim(1)};
      return IsTransposed(c, i) ? stored.Transposed() : stored;
    };
    const int64_t k = c.input(1).dim(IsTransposed(c, 1));
    Multiply<T>({y.dim(0), y.dim(1), k, view(0), view(1), y.mutable_data<T>()});
    return absl::OkStatus();
  }));
  if (const float alpha = c.node().GetFloat("alpha", 1); alpha != 1) {
    RETURN_IF_ERROR(ScaleInto(y, alpha, y));
  }
  const float beta = c.node().GetFloat("beta", 1);
  if (!c.has_input(2) || beta == 0) return absl::OkStatus();
  Tensor addend = c.input(2);
  RETURN_IF_ERROR(RequireBroadcast(addend.dims(), y.dims()));
  if (beta != 1) {
    ASSIGN_OR_RETURN(addend, Tensor::Allocate(addend.dtype(), addend.dims()));
    RETURN_IF_ERROR(ScaleInto(c.input(2), beta, addend));
  }
  return AddInto(y, addend, y);
}

absl::Status InferDet(InferContext& c) {
  const Type& x = c.input(0);
  if (!x.shape) return InferLikeInput(c);
  RETURN_IF_ERROR(RequireMinRank(c, 0, 2));
  RETURN_IF_ERROR(c.Unify(x.dim(-2), x.dim(-1), "rows and columns").status());
  return c.SetOutput(0, x.dtype, Shape(x.shape->begin(), x.shape->end() - 2));
}

// By Gaussian elimination with partial pivoting.
double Determinant(std::vector<double> matrix, int64_t n) {
  const auto row = [&](int64_t i) { return matrix.data() + i * n; };
  double determinant = 1;
  for (int64_t k = 0; k < n; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k]) || std::isnan(row(i)[k])) pivot = i;
    }
    determinant *= pivot == k ? row(k)[k] : -row(pivot)[k];
    if (row(pivot)[k] == 0) return 0;
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    for (int64_t i = k + 1; i < n; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < n; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return determinant;
}

template <typename T>
absl::Status RunDet(KernelContext& c) {
  const int64_t n = c.input(0).dim(-1);
  for (int64_t i = 0; i < c.output(0).size(); ++i) {
    const T* matrix = c.input(0).data<T>() + i * n * n;
    c.output(0).mutable_data<T>()[i] = Determinant({matrix, matrix + n * n}, n);
  }
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {.name = "MatMul", .required = 2, .infer = InferMatMul, .run = Widened<RunMatMul>},
    {.name = "Gemm", .required = 3, .infer = InferGemm, .run = Widened<RunGemm>},
    {.name = "Gemm",
     .since = 11,
     .required = 2,
     .max_inputs = 3,
     .infer = InferGemm,
     .run = Widened<RunGemm>},
    {.name = "Det", .since = 11, .infer = InferDet, .run = OnFloats<RunDet<float>, RunDet<double>>},
};

}  // namespace

absl::Status InferProduct(InferContext& c, int a, int b, DType dtype) {
  const Type& left = c.input(a);
  const Type& right = c.input(b);
  if (left.rank() == 0 || right.rank() == 0) return Invalid("cannot multiply scalars as matrices");
  if (!left.shape || !right.shape) return c.SetOutput(0, dtype, std::nullopt);
  RETURN_IF_ERROR(
      c.Unify(left.dim(-1), right.dim(right.rank() > 1 ? -2 : 0), "inner sizes").status());
  const auto batch = [](const Type& type) {
    return Shape(type.shape->begin(), type.shape->end() - std::min(type.rank(), 2));
  };
  ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(batch(left), batch(right)));
  if (left.rank() > 1) shape.push_back(left.dim(-2));
  if (right.rank() > 1) shape.push_back(right.dim(-1));
  return c.SetOutput(0, dtype, std::move(shape));
}

MatMulBatch::MatMulBatch(Ints a, Ints b) {
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  m = a[a.size() - 2];
  k = a.back();
  n = b.back();
  a.resize(a.size() - 2);
  b.resize(b.size() - 2);
  if (SizeOf(b) == 1) {
    // One tall product reads `b` only once.
    m *= SizeOf(a);
    a_indices = b_indices = {0};
    return;
  }
  const Ints dims = *ToInts(*BroadcastShapes(ToShape(a), ToShape(b)));
  a_indices = BroadcastOffsets(dims, a);
  b_indices = BroadcastOffsets(dims, b);
}

absl::Status MatMulInto(const Tensor& a, const Tensor& b, Tensor& y) {
  const MatMulBatch batch(a.dims(), b.dims());
  const int64_t m = batch.m, n = batch.n, k = batch.k;
  return VisitNumber(y.dtype(), [&]<typename Number>(Number) {
    using T = Wrapping<Number>;
    ForEachProduct(batch.size(), batch.work_per_product(), [&](int64_t i) {
      const MatrixView<T> left = {a.data<T>() + batch.a_indices[i] * m * k, k};
      const MatrixView<T> right = {b.data<T>() + batch.b_indices[i] * k * n, n};
      Multiply<T>({m, n, k, left, right, y.mutable_data<T>() + i * m * n});
    });
    return absl::OkStatus();
  });
}

std::span<const OpDef> MatrixOps() { return kOps; }

}  // namespace onnx_opt
