// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include "onnx_opt/ops/nn/quantize.h"

#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/math/binary.h"
#include "onnx_opt/ops/math/broadcast.h"
#include "onnx_opt/ops/math/cast.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/nn/families.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// The scale or the zero point, per tensor, axis or block, as floats that broadcast to input 0.
absl::StatusOr<Tensor> Parameter(const KernelContext& c, int input) {
  if (!c.has_input(input)) return Tensor::Scalar(0.0f);
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(const Tensor given, Convert(c.input(input), DType::kFloat));
  if (given.size() == 1) return given.Reshaped({});
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 1, x.rank()));
  const int64_t block = c.node().GetInt("block_size", 0);
  Ints wanted = block > 0 ? x.dims() : Ints{x.dim(axis)};
  if (block > 0) wanted[axis] = x.dim(axis) / block + (x.dim(axis) % block != 0);
  RETURN_IF_ERROR(RequireDims(c, input, wanted));
  if (block <= 0) {
    wanted.resize(x.rank() - axis, 1);
    return given.Reshaped(wanted);
  }
  Ints blocks(x.dim(axis));
  for (int64_t i = 0; i < x.dim(axis); ++i) blocks[i] = i / block;
  return Take(given, axis, std::move(blocks));
}

absl::Status InferQuantize(InferContext& c) {
  ASSIGN_OR_RETURN(DType dtype, DTypeAttribute(c.node(), "output_dtype"));
  if (dtype == DType::kUndefined) dtype = c.has_input(2) ? c.input(2).dtype : DType::kUint8;
  return c.SetOutput(0, dtype, c.input(0).shape);
}

absl::Status RunQuantize(KernelContext& c) {
  ASSIGN_OR_RETURN(Tensor x, Convert(c.input(0), DType::kFloat));
  ASSIGN_OR_RETURN(Tensor scale, Parameter(c, 1));
  ASSIGN_OR_RETURN(const Tensor zero_point, Parameter(c, 2));
  ASSIGN_OR_RETURN(DType precision, DTypeAttribute(c.node(), "precision"));
  if (precision == DType::kUndefined) precision = c.input(1).dtype();
  if (precision == DType::kFloat16 || precision == DType::kBfloat16) {
    ASSIGN_OR_RETURN(Tensor quotient, Tensor::Allocate(DType::kFloat, x.dims()));
    RETURN_IF_ERROR(DivideInto(x, scale, quotient));
    ASSIGN_OR_RETURN(const Tensor rounded, Convert(quotient, precision));
    ASSIGN_OR_RETURN(x, Convert(rounded, DType::kFloat));
    scale = Tensor::Scalar(1.0f);
  }
  return QuantizeInto(x, scale, zero_point, c.output(0), c.node().GetInt("saturate", 1) != 0);
}

absl::Status InferDequantize(InferContext& c) {
  RETURN_IF_ERROR(CommonDType(c, {0, 2}).status());
  ASSIGN_OR_RETURN(DType dtype, DTypeAttribute(c.node(), "output_dtype"));
  if (dtype == DType::kUndefined) dtype = c.opset() < 19 ? DType::kFloat : c.input(1).dtype;
  return c.SetOutput(0, dtype, c.input(0).shape);
}

absl::Status Dequantize(KernelContext& c) {
  Tensor& y = c.output(0);
  if (y.dtype() != DType::kFloat) return WrongDType(y.dtype());
  ASSIGN_OR_RETURN(const Tensor scale, Parameter(c, 1));
  ASSIGN_OR_RETURN(const Tensor zero_point, Parameter(c, 2));
  RETURN_IF_ERROR(SubtractZeroPoint(c.input(0), c.has_input(2) ? &zero_point : nullptr, y));
  return MultiplyInto(y, scale, y);
}

absl::Status RunDequantize(KernelContext& c) {
  return RunConverted(
      c, [](DType dtype) { return IsFloat(dtype) ? DType::kFloat : dtype; }, Dequantize);
}

absl::Status InferDynamicQuantize(InferContext& c) {
  RETURN_IF_ERROR(c.SetOutput(1, DType::kFloat, Shape()));
  RETURN_IF_ERROR(c.SetOutput(2, DType::kUint8, Shape()));
  return c.SetOutput(0, DType::kUint8, c.input(0).shape);
}

absl::Status RunDynamicQuantize(KernelContext& c) {
  const Tensor& x = c.input(0);
  if (x.dtype() != DType::kFloat) return WrongDType(x.dtype());
  const float low = std::min(SimdRows<float>().smallest(x.data<float>(), x.size()), 0.0f);
  const float high = std::max(SimdRows<float>().largest(x.data<float>(), x.size()), 0.0f);
  const float scale = low == high ? 1 : (high - low) / UINT8_MAX;
  const float zero_point = std::nearbyint(std::fmin(-low / scale, UINT8_MAX));
  if (c.has_output(1)) *c.output(1).mutable_data<float>() = scale;
  if (c.has_output(2)) *c.output(2).mutable_data<uint8_t>() = zero_point;
  if (!c.has_output(0)) return absl::OkStatus();
  return QuantizeInto(x, Tensor::Scalar(scale), Tensor::Scalar(zero_point), c.output(0));
}

constexpr OpDef kOps[] = {
    {.name = "QuantizeLinear",
     .since = 10,
     .required = 2,
     .max_inputs = 3,
     .infer = InferQuantize,
     .run = UnlessEmpty<RunQuantize>},
    {.name = "DequantizeLinear",
     .since = 10,
     .required = 2,
     .max_inputs = 3,
     .infer = InferDequantize,
     .run = RunDequantize},
    {.name = "DynamicQuantizeLinear",
     .since = 11,
     .infer = InferDynamicQuantize,
     .run = RunDynamicQuantize},
};

void QuantizeToIntegers(const Tensor& x, const Tensor& scale, const Tensor& zero_point, Tensor& y) {
  const float levels = 1 << BitWidth(y.dtype());
  const float low = IsUnsigned(y.dtype()) ? 0 : -levels / 2;
  const float high = low + levels - 1;
  const bool is_byte = ElementSize(y.dtype()) == 1;
  ForEachBroadcastRow(x.dims(), {scale.dims(), zero_point.dims()}, [&](const BroadcastRow& row) {
    const auto scale_at = [&](int64_t i) { return scale.data<float>()[row.at(0, i)]; };
    const auto zero_at = [&](int64_t i) { return zero_point.data<float>()[row.at(1, i)]; };
    const float* from = x.data<float>() + row.begin;
    if (is_byte) {
      const int64_t run = row.steps[0] == 0 && row.steps[1] == 0 ? row.size : 1;
      uint8_t* to = y.mutable_data<uint8_t>() + row.begin;
      for (int64_t i = 0; i < row.size; i += run) {
        QuantizeRow(from + i, to + i, run, scale_at(i), zero_at(i), low, high);
      }
      return;
    }
    for (int64_t i = 0; i < row.size; ++i) {
      const float level = std::nearbyint(from[i] / scale_at(i)) + zero_at(i);
      y.mutable_data<uint16_t>()[row.begin + i] =
          static_cast<int>(std::fmin(std::fmax(level, low), high));
    }
  });
}

}  // namespace

absl::Status SubtractZeroPoint(const Tensor& x, const Tensor* zero_point, Tensor& y) {
  RETURN_IF_ERROR(ConvertInto(x, y));
  if (!zero_point) return absl::OkStatus();
  RETURN_IF_ERROR(RequireBroadcast(zero_point->dims(), y.dims()));
  ASSIGN_OR_RETURN(const Tensor zero, Convert(*zero_point, y.dtype()));
  return SubtractInto(y, zero, y);
}

absl::Status QuantizeInto(const Tensor& x, const Tensor& scale, const Tensor& zero_point, Tensor& y,
                          bool saturate_floats) {
  RETURN_IF_ERROR(RequireBroadcast(scale.dims(), x.dims()));
  RETURN_IF_ERROR(RequireBroadcast(zero_point.dims(), x.dims()));
  ASSIGN_OR_RETURN(const Tensor divisor, Convert(scale, DType::kFloat));
  ASSIGN_OR_RETURN(const Tensor zero, Convert(zero_point, DType::kFloat));
  if (IsInteger(y.dtype()) && BitWidth(y.dtype()) <= 16) {
    QuantizeToIntegers(x, divisor, zero, y);
    return absl::OkStatus();
  }
  if (!IsMinifloat(y.dtype())) return WrongDType(y.dtype());
  ASSIGN_OR_RETURN(Tensor levels, Tensor::Allocate(DType::kFloat, x.dims()));
  RETURN_IF_ERROR(DivideInto(x, divisor, levels));
  RETURN_IF_ERROR(AddInto(levels, zero, levels));
  return ConvertInto(levels, y, {.saturate = saturate_floats});
}

std::span<const OpDef> QuantizationOps() { return kOps; }

}  // namespace onnx_opt
