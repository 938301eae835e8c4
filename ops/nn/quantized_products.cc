// Matrix products and convolutions of quantized tensors. Sums of integer products are exact.
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/binary.h"
#include "onnx_opt/ops/math/broadcast.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/gemm.h"
#include "onnx_opt/ops/math/matmul.h"
#include "onnx_opt/ops/nn/conv.h"
#include "onnx_opt/ops/nn/families.h"
#include "onnx_opt/ops/nn/quantize.h"

namespace onnx_opt {
namespace {

// The inputs of QLinearMatMul and QLinearConv.
enum QLinearInput { kA, kAScale, kAZero, kB, kBScale, kBZero, kYScale, kYZero, kBias };

struct Quantized {
  const Tensor& values;
  Tensor zero_point;  // Broadcasts to the values.
};

bool IsByte(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUint8; }

// An input that is a scalar, or else a vector that runs along the axis with `axes_after` others
// after it. One of higher rank stays as it is, and an absent one is 0.
Tensor Parameter(const KernelContext& c, int input, int axes_after) {
  if (!c.has_input(input)) return Tensor::Scalar<int32_t>(0);
  const Tensor& given = c.input(input);
  if (given.size() == 1) return given.Reshaped({});
  Ints dims = given.dims();
  if (given.rank() == 1) dims.resize(1 + axes_after, 1);
  return given.Reshaped(dims);
}

absl::StatusOr<Tensor> Centered(const Quantized& q, DType dtype) {
  ASSIGN_OR_RETURN(Tensor centered, Tensor::Allocate(dtype, q.values.dims()));
  RETURN_IF_ERROR(SubtractZeroPoint(q.values, &q.zero_point, centered));
  return centered;
}

// A zero point for each row or column of the matrices, whose products run along `inner_axis`.
absl::StatusOr<std::vector<int32_t>> ZeroPoints(const Quantized& q, int inner_axis) {
  Ints dims = q.values.dims();
  dims[std::max(q.values.rank() + inner_axis, 0)] = 1;
  RETURN_IF_ERROR(RequireBroadcast(q.zero_point.dims(), dims));
  ASSIGN_OR_RETURN(const Tensor given, Convert(q.zero_point, DType::kInt32));
  if (given.size() == 1) return std::vector(SizeOf(dims), *given.data<int32_t>());
  std::vector<int32_t> zero_points;
  for (const int64_t offset : BroadcastOffsets(dims, given.dims())) {
    zero_points.push_back(given.data<int32_t>()[offset]);
  }
  return zero_points;
}

// `y` is int32.
absl::Status MultiplyBytes(const Quantized& a, const Quantized& b, Tensor& y) {
  if (!IsByte(a.values.dtype())) return WrongDType(a.values.dtype());
  if (!IsByte(b.values.dtype())) return WrongDType(b.values.dtype());
  ASSIGN_OR_RETURN(const std::vector<int32_t> a_zeros, ZeroPoints(a, -1));
  ASSIGN_OR_RETURN(const std::vector<int32_t> b_zeros, ZeroPoints(b, -2));
  const MatMulBatch batch(a.values.dims(), b.values.dims());
  const auto matrix = [&](const Tensor& values, const std::vector<int32_t>& zeros, int64_t first) {
    return QuantizedMatrix{values.data<uint8_t>() + first * batch.k, values.dtype() == DType::kInt8,
                           zeros.data() + first};
  };
  ForEachProduct(batch.size(), batch.work_per_product(), [&](int64_t i) {
    Gemm(batch.m, batch.n, batch.k, matrix(a.values, a_zeros, batch.a_indices[i] * batch.m),
         matrix(b.values, b_zeros, batch.b_indices[i] * batch.n),
         y.mutable_data<int32_t>() + i * batch.m * batch.n);
  });
  return absl::OkStatus();
}

// `y` is int32.
absl::Status ConvolveBytes(const Node& node, const Quantized& x, const Quantized& weights,
                           Tensor& y) {
  if (!IsByte(x.values.dtype())) return WrongDType(x.values.dtype());
  if (!IsByte(weights.values.dtype())) return WrongDType(weights.values.dtype());
  ASSIGN_OR_RETURN(const Window window, WindowOf(node, weights.values.dims()));
  const int64_t filters = weights.values.dim(0), terms = weights.values.size() / filters;
  const bool is_depthwise = window.groups > 1 && weights.values.dim(1) == 1;
  if (!is_depthwise && x.zero_point.size() == 1) {
    Ints dims(weights.values.rank(), 1);
    dims.front() = filters;
    dims.back() = terms;
    ASSIGN_OR_RETURN(const std::vector<int32_t> weight_zeros,
                     ZeroPoints({weights.values.Reshaped(dims), weights.zero_point}, -1));
    return ConvolveBytesInto(window, x.values, x.zero_point.ToInts()->front(), weights.values,
                             weight_zeros.data(), y);
  }
  // Floating point is exact while the sums fit the mantissa.
  constexpr int64_t kExactTermsInFloat = (1 << 24) / (UINT8_MAX * UINT8_MAX);
  const DType dtype = terms <= kExactTermsInFloat ? DType::kFloat : DType::kDouble;
  ASSIGN_OR_RETURN(const Tensor real_x, Centered(x, dtype));
  ASSIGN_OR_RETURN(const Tensor real_weights, Centered(weights, dtype));
  ASSIGN_OR_RETURN(Tensor sums, Tensor::Allocate(dtype, y.dims()));
  RETURN_IF_ERROR(ConvolveInto(window, real_x, real_weights, nullptr, sums));
  return ConvertInto(sums, y);
}

// Quantizes float sums whose unit is a_scale * b_scale, and overwrites them.
absl::Status Requantize(KernelContext& c, Tensor& sums, int a_axes_after, int b_axes_after) {
  ASSIGN_OR_RETURN(const Tensor a, Convert(Parameter(c, kAScale, a_axes_after), DType::kFloat));
  ASSIGN_OR_RETURN(const Tensor b, Convert(Parameter(c, kBScale, b_axes_after), DType::kFloat));
  ASSIGN_OR_RETURN(const Tensor y, Convert(Parameter(c, kYScale, a_axes_after), DType::kFloat));
  Shape shape;
  for (const Tensor* scale : {&a, &b, &y}) {
    RETURN_IF_ERROR(RequireBroadcast(scale->dims(), sums.dims()));
    ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, ToShape(scale->dims())));
  }
  // The scales are combined first, as runtimes do, so that ties round alike.
  ASSIGN_OR_RETURN(Tensor factor, Tensor::Allocate(DType::kFloat, *ToInts(shape)));
  RETURN_IF_ERROR(MultiplyInto(a, b, factor));
  RETURN_IF_ERROR(DivideInto(factor, y, factor));
  RETURN_IF_ERROR(MultiplyInto(sums, factor, sums));
  return QuantizeInto(sums, Tensor::Scalar(1.0f), Parameter(c, kYZero, a_axes_after), c.output(0));
}

absl::Status CheckZeroPointTypes(const InferContext& c, int a, int a_zero, int b, int b_zero) {
  RETURN_IF_ERROR(CommonDType(c, {a, a_zero}).status());
  return CommonDType(c, {b, b_zero}).status();
}

absl::Status InferMatMulInteger(InferContext& c) {
  RETURN_IF_ERROR(CheckZeroPointTypes(c, 0, 2, 1, 3));
  return InferProduct(c, 0, 1, DType::kInt32);
}

absl::Status RunMatMulInteger(KernelContext& c) {
  return MultiplyBytes({c.input(0), Parameter(c, 2, 1)}, {c.input(1), Parameter(c, 3, 0)},
                       c.output(0));
}

absl::Status InferQLinearMatMul(InferContext& c) {
  RETURN_IF_ERROR(CheckZeroPointTypes(c, kA, kAZero, kB, kBZero));
  return InferProduct(c, kA, kB, c.input(kYZero).dtype);
}

absl::Status RunQLinearMatMul(KernelContext& c) {
  const Quantized a = {c.input(kA), Parameter(c, kAZero, 1)};
  const Quantized b = {c.input(kB), Parameter(c, kBZero, 0)};
  ASSIGN_OR_RETURN(Tensor sums, Tensor::Allocate(DType::kFloat, c.output(0).dims()));
  if (IsFloat(a.values.dtype()) || IsFloat(b.values.dtype())) {
    ASSIGN_OR_RETURN(const Tensor real_a, Centered(a, DType::kFloat));
    ASSIGN_OR_RETURN(const Tensor real_b, Centered(b, DType::kFloat));
    RETURN_IF_ERROR(MatMulInto(real_a, real_b, sums));
  } else {
    ASSIGN_OR_RETURN(Tensor exact, Tensor::Allocate(DType::kInt32, sums.dims()));
    RETURN_IF_ERROR(MultiplyBytes(a, b, exact));
    RETURN_IF_ERROR(ConvertInto(exact, sums));
  }
  return Requantize(c, sums, b.values.rank() > 1 ? 1 : 0, 0);
}

absl::Status InferConvInteger(InferContext& c) {
  RETURN_IF_ERROR(CheckZeroPointTypes(c, 0, 2, 1, 3));
  ASSIGN_OR_RETURN(std::optional<Shape> shape, ConvShape(c, 1, c.num_inputs()));
  return c.SetOutput(0, DType::kInt32, std::move(shape));
}

absl::Status RunConvInteger(KernelContext& c) {
  const int rank = c.input(0).rank();
  return ConvolveBytes(c.node(), {c.input(0), Parameter(c, 2, rank - 2)},
                       {c.input(1), Parameter(c, 3, rank - 1)}, c.output(0));
}

absl::Status InferQLinearConv(InferContext& c) {
  RETURN_IF_ERROR(CheckZeroPointTypes(c, kA, kAZero, kB, kBZero));
  ASSIGN_OR_RETURN(std::optional<Shape> shape, ConvShape(c, kB, kBias));
  return c.SetOutput(0, c.input(kYZero).dtype, std::move(shape));
}

absl::Status RunQLinearConv(KernelContext& c) {
  const int spatial_rank = c.input(kA).rank() - 2;
  ASSIGN_OR_RETURN(Tensor exact, Tensor::Allocate(DType::kInt32, c.output(0).dims()));
  RETURN_IF_ERROR(ConvolveBytes(c.node(), {c.input(kA), Parameter(c, kAZero, spatial_rank)},
                                {c.input(kB), Parameter(c, kBZero, spatial_rank + 1)}, exact));
  ASSIGN_OR_RETURN(const Tensor bias, Convert(Parameter(c, kBias, spatial_rank), DType::kInt32));
  if (c.has_input(kBias)) RETURN_IF_ERROR(AddInto(exact, bias, exact));
  ASSIGN_OR_RETURN(Tensor sums, Convert(exact, DType::kFloat));
  return Requantize(c, sums, spatial_rank, spatial_rank);
}

constexpr OpDef Row(std::string_view name, int required, int max_inputs,
                    absl::Status (*infer)(InferContext&), Kernel run) {
  return {name, "", 10, required, max_inputs, kNoTraits, infer, run};
}

constexpr OpDef kOps[] = {
    Row("MatMulInteger", 2, 4, InferMatMulInteger, UnlessEmpty<RunMatMulInteger>),
    Row("QLinearMatMul", 8, 8, InferQLinearMatMul, UnlessEmpty<RunQLinearMatMul>),
    Row("ConvInteger", 2, 4, InferConvInteger, UnlessEmpty<RunConvInteger>),
    Row("QLinearConv", 8, 9, InferQLinearConv, UnlessEmpty<RunQLinearConv>),
};

}  // namespace

std::span<const OpDef> QuantizedProductOps() { return kOps; }

}  // namespace onnx_opt
