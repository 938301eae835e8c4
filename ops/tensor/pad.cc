#include "onnx_opt/ops/tensor/pad.h"

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/pad_plan.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

absl::Status InferPad(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1, 3}));
  RETURN_IF_ERROR(PadModeOf(c).status());
  RETURN_IF_ERROR(RequireOneElement(c, 2));
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, {0, 2}));
  std::optional<Shape> shape = c.input(0).shape;
  if (shape) {
    const int rank = c.input(0).rank();
    ASSIGN_OR_RETURN(const Shape pads, PadsOf(c, rank));
    for (int axis = 0; axis < rank; ++axis) (*shape)[axis] += pads[axis] + pads[rank + axis];
    RETURN_IF_ERROR(RequireSizes(*shape));
  }
  return c.SetOutput(0, dtype, std::move(shape));
}

absl::Status RunPad(KernelContext& c) {
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(const PadMode mode, PadModeOf(c));
  ASSIGN_OR_RETURN(const Shape pads, PadsOf(c, x.rank()));
  ASSIGN_OR_RETURN(const std::optional<Tensor> fill, PadFillOf(c, x.dtype()));
  return PadInto(x, ToInts(pads).value(), mode, &fill.value(), c.output(0));
}

absl::Status InferCenterCropPad(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  const Type& x = c.input(0);
  if (!x.shape) return c.SetOutput(0, x.dtype, std::nullopt);
  ASSIGN_OR_RETURN(const Ints axes, AxesOrFirst(c.node().GetInts("axes"), x.rank(), x.rank()));
  const Shape sizes = c.contents(1).value_or(Shape(axes.size()));
  if (sizes.size() != axes.size()) {
    return Invalid("shape ", ToString(sizes), " does not match ", axes.size(), " axes");
  }
  RETURN_IF_ERROR(RequireSizes(sizes));
  Shape shape = *x.shape;
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  return c.SetOutput(0, x.dtype, std::move(shape));
}

absl::Status RunCenterCropPad(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  Ints pads(2 * x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t growth = y.dim(axis) - x.dim(axis);
    pads[axis] = growth / 2;
    pads[x.rank() + axis] = growth - growth / 2;
  }
  return PadInto(x, pads, PadMode::kConstant, nullptr, y);
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "CenterCropPad", .since = 18, .required = 2,
     .infer = InferCenterCropPad, .run = RunCenterCropPad},
    {.name = "Pad", .infer = InferPad, .run = RunPad},
    {.name = "Pad", .since = 11, .required = 2, .max_inputs = 3, .infer = InferPad, .run = RunPad},
    {.name = "Pad", .since = 18, .required = 2, .max_inputs = 4, .infer = InferPad, .run = RunPad},
};
// clang-format on

}  // namespace

absl::StatusOr<PadMode> PadModeOf(const OpContext& c) {
  if (c.opset() < 19) return Choice<PadMode>(c.node(), "mode", {"constant", "reflect", "edge"});
  return Choice<PadMode>(c.node(), "mode", {"constant", "reflect", "edge", "wrap"});
}

absl::StatusOr<Shape> PadsOf(const OpContext& c, int rank) {
  const std::optional<Shape> listed = DimsFrom(c, "axes", 3);
  std::optional<Ints> given = listed ? ToInts(*listed) : std::nullopt;
  if (!given) return Shape(2 * rank);
  ASSIGN_OR_RETURN(const Ints axes,
                   AxesOrFirst(*std::move(given), c.has_input(3) ? 0 : rank, rank));
  const size_t count = axes.size();
  const Shape amounts =
      DimsFrom(c, c.opset() < 2 ? "paddings" : "pads", 1).value_or(Shape(2 * count));
  if (amounts.size() != 2 * count) {
    return Invalid("pads ", ToString(amounts), " do not match ", count, " axes");
  }
  Shape pads(2 * rank, 0);
  for (size_t i = 0; i < 2 * count; ++i) {
    if (ProvablyLess(Dim::kMaxSize, amounts[i]) || ProvablyLess(amounts[i], -Dim::kMaxSize)) {
      return Invalid("pads ", ToString(amounts), " are too large");
    }
    pads[i / count * rank + axes[i % count]] = amounts[i];
  }
  return pads;
}

absl::StatusOr<std::optional<Tensor>> PadFillOf(const OpContext& c, DType dtype) {
  if (c.has_input(2)) return c.constant(2) ? std::optional(*c.constant(2)) : std::nullopt;
  if (const float* value = c.node().Find<float>("value")) {
    return Convert(Tensor::Scalar(*value), dtype);
  }
  ASSIGN_OR_RETURN(Tensor zero, Tensor::Allocate(dtype, {}));
  Fill(zero);
  return zero;
}

absl::Status PadInto(const Tensor& x, std::span<const int64_t> pads, PadMode mode,
                     const Tensor* fill, Tensor& y) {
  ASSIGN_OR_RETURN(const PadPlan plan, PadPlan::Make(x.dims(), pads, mode));
  const PadJob job = {&plan, x.data(), y.mutable_data(), fill ? fill->data() : nullptr};
  RunPadJobs(x.dtype(), {&job, 1});
  return absl::OkStatus();
}

std::span<const OpDef> PadOps() { return kOps; }

}  // namespace onnx_opt
