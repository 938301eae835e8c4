#include "onnx_opt/ops/tensor/slice.h"

#include <algorithm>

#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// A bound as counted from the axis's beginning. It may still lie outside.
Dim Position(const Dim& bound, const Dim& size) {
  if (bound.is_constant() && bound.value() >= Dim::kMaxSize) return size;
  if (bound.is_constant() && bound.value() < -Dim::kMaxSize) return -1;
  if (ProvablyLessEqual(0, bound)) return bound;
  if (ProvablyLess(bound, 0)) return bound + size;
  // size - 1 is negative only for an empty axis, and so needs no correction.
  if (ProvablyLessEqual(size - 1, bound)) return bound;
  const Dim is_negative = Min(1, Max(0, -bound));
  return bound + is_negative * size;
}

absl::Status InferSlice(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1, 2, 3, 4}));
  const Type& x = c.input(0);
  if (!x.shape) return c.SetOutput(0, x.dtype, std::nullopt);
  ASSIGN_OR_RETURN(const auto axes, SliceAxesOf(c, x.rank()));
  if (!axes) return c.SetOutput(0, x.dtype, UnknownDims(x.rank()));
  Shape shape = *x.shape;
  for (const SliceAxis& slice : *axes) shape[slice.axis] = slice.Length(shape[slice.axis]);
  return c.SetOutput(0, x.dtype, std::move(shape));
}

absl::Status RunSlice(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  if (y.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto axes, SliceAxesOf(c, x.rank()));
  Layout source{x.strides()};
  for (const SliceAxis& slice : *axes) {
    int64_t& stride = source.strides[slice.axis];
    source.offset += slice.First(x.dim(slice.axis)).value() * stride;
    // A step that is never taken may be large enough to overflow.
    if (y.dim(slice.axis) > 1) stride *= slice.step.value();
  }
  CopyStrided(y.dims(), x, source, y, {y.strides()});
  return absl::OkStatus();
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "Slice", .traits = kMovesData, .infer = InferSlice, .run = RunSlice},
    {.name = "Slice", .since = 10, .required = 3, .max_inputs = 5, .traits = kMovesData,
     .infer = InferSlice, .run = RunSlice},
};
// clang-format on

}  // namespace

Dim SliceAxis::First(const Dim& size) const {
  if (!step.is_constant()) return {};
  return Min(Max(Position(start, size), 0), step.value() > 0 ? size : size - 1);
}

Dim SliceAxis::Length(const Dim& size) const {
  if (size == 0) return 0;
  if (!step.is_constant()) return {};
  const int64_t stride = std::clamp(step.value(), -Dim::kMaxSize, Dim::kMaxSize);
  const Dim from = Position(start, size), to = Position(end, size);
  Dim span;
  if (stride > 0) {
    // min(to, size) - max(from, 0), spread out so that terms can cancel.
    const auto up_to = [&](const Dim& limit) { return Min(limit, limit - from); };
    span = from == 0 ? Min(to, size) : Min(up_to(to), up_to(size));
  } else {
    span = First(size) - Max(to, -1);
  }
  // An axis is never negative, even where its expression does not show that.
  if (span != size) span = Max(span, 0);
  return std::abs(stride) == 1 ? span : CeilDiv(span, std::abs(stride));
}

absl::StatusOr<std::optional<std::vector<SliceAxis>>> SliceAxesOf(const OpContext& c, int rank) {
  const std::optional<Shape> starts = DimsFrom(c, "starts", 1), ends = DimsFrom(c, "ends", 2);
  std::optional<Shape> steps = DimsFrom(c, "steps", 4);
  const std::optional<Shape> listed = DimsFrom(c, "axes", 3);
  std::optional<Ints> given = listed ? ToInts(*listed) : std::nullopt;
  if (!starts || !ends || !steps || !given) return std::nullopt;

  const size_t count = starts->size();
  ASSIGN_OR_RETURN(const Ints axes, AxesOrFirst(*std::move(given), count, rank));
  if (steps->empty()) steps->assign(count, 1);
  if (ends->size() != count || axes.size() != count || steps->size() != count) {
    return Invalid("starts, ends, axes and steps differ in length");
  }
  std::vector<SliceAxis> slices;
  slices.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    if ((*steps)[i] == 0) return Invalid("a step is 0");
    slices.push_back({static_cast<int>(axes[i]), (*starts)[i], (*ends)[i], (*steps)[i]});
  }
  return slices;
}

std::span<const OpDef> SliceOps() { return kOps; }

}  // namespace onnx_opt
