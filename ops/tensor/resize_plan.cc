#include "onnx_opt/ops/tensor/resize_plan.h"

#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

enum class AspectPolicy { kStretch, kNotLarger, kNotSmaller };

constexpr int kRoiInput = 1;
constexpr int kSizesInput = 3;

// Upsample, and Resize in opset 10, have only scales.
bool IsEarlyForm(const OpContext& c) { return c.opset() < 11 || c.node().op_type() == "Upsample"; }

absl::StatusOr<AspectPolicy> AspectPolicyOf(const Node& node) {
  return Choice<AspectPolicy>(node, "keep_aspect_ratio_policy",
                              {"stretch", "not_larger", "not_smaller"});
}

// Empty if absent or an empty tensor; nullopt if unknown.
absl::StatusOr<std::optional<std::vector<double>>> ScalesOf(const OpContext& c) {
  const Node& node = c.node();
  const int input = IsEarlyForm(c) ? 1 : 2;
  if (c.constant(input)) return ToDoubles(*c.constant(input));
  if (c.has_input(input)) return std::nullopt;
  if (node.FindAttribute("height_scale")) {
    return std::vector<double>{1, 1, node.GetFloat("height_scale", 1),
                               node.GetFloat("width_scale", 1)};
  }
  const std::span<const float> scales = ListOf<float>(node, "scales");
  return std::vector<double>(scales.begin(), scales.end());
}

absl::StatusOr<Dim> ScaledSize(const Dim& size, double scale) {
  if (!(scale > 0 && scale <= INT32_MAX)) return Invalid("a scale is ", scale);
  // A scale with a short binary fraction gives an exact size, even for a symbol.
  constexpr int64_t kDenominator = 256;
  if (const double numerator = scale * kDenominator; numerator == std::floor(numerator)) {
    if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
    return FloorDiv(size * static_cast<int64_t>(numerator), kDenominator);
  }
  if (!size.is_constant()) return Dim();
  // In float, so that 10 * 0.7f is 7.
  const float product = static_cast<float>(size.value()) * static_cast<float>(scale);
  if (product > Dim::kMaxSize) return Invalid("a scale is ", scale);
  return Dim(static_cast<int64_t>(product));
}

// The one scale that a policy other than kStretch gives to all listed axes.
double CommonScale(AspectPolicy policy, const Ints& dims, const Ints& axes, const Ints& sizes) {
  std::vector<double> ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (dims[axes[i]] > 0) ratios.push_back(static_cast<double>(sizes[i]) / dims[axes[i]]);
  }
  if (ratios.empty()) return 1;
  return policy == AspectPolicy::kNotLarger ? std::ranges::min(ratios) : std::ranges::max(ratios);
}

// The new sizes of the listed axes, from the input `sizes`.
absl::StatusOr<Shape> ApplyPolicy(const Node& node, const Shape& x, const Ints& axes, Shape sizes) {
  RETURN_IF_ERROR(RequireSizes(sizes));
  ASSIGN_OR_RETURN(const AspectPolicy policy, AspectPolicyOf(node));
  if (policy == AspectPolicy::kStretch) return sizes;
  Ints dims(x.size());
  const std::optional<Ints> wanted = ToInts(sizes);
  for (const int64_t axis : axes) {
    if (!wanted || !x[axis].is_constant()) return Shape(axes.size());
    dims[axis] = x[axis].value();
  }
  const double scale = CommonScale(policy, dims, axes, *wanted);
  for (size_t i = 0; i < axes.size(); ++i) {
    const double size = std::round(scale * dims[axes[i]]);
    if (size > Dim::kMaxSize) return Invalid("sizes ", ToString(*wanted), " are too large");
    sizes[i] = static_cast<int64_t>(size);
  }
  return sizes;
}

absl::StatusOr<Shape> NewSizes(const InferContext& c, const Ints& axes) {
  const Shape& x = *c.input(0).shape;
  ASSIGN_OR_RETURN(const auto scales, ScalesOf(c));
  const std::optional<Shape> sizes = c.has_input(kSizesInput) ? c.contents(kSizesInput) : Shape();
  const size_t scale_count = scales ? scales->size() : 0, size_count = sizes ? sizes->size() : 0;
  if (scale_count == 0 && size_count == 0 && (!scales || !sizes)) return Shape(axes.size());
  if (scale_count > 0 && size_count > 0) return Invalid("has both scales and sizes");
  if (scale_count + size_count != axes.size()) {
    return Invalid("has ", scale_count + size_count, " scales or sizes for ", axes.size(), " axes");
  }
  if (size_count > 0) return ApplyPolicy(c.node(), x, axes, *sizes);
  Shape scaled(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    ASSIGN_OR_RETURN(scaled[i], ScaledSize(x[axes[i]], (*scales)[i]));
  }
  return scaled;
}

}  // namespace

absl::StatusOr<ResizeOptions> ResizeOptionsOf(const OpContext& c) {
  using Options = ResizeOptions;
  const Node& node = c.node();
  Options options;
  const std::string_view linear = c.opset() < 7 ? "bilinear" : "linear";
  if (IsEarlyForm(c)) {
    ASSIGN_OR_RETURN(options.mode, Choice<Options::Mode>(node, "mode", {"nearest", linear}));
    return options;
  }
  ASSIGN_OR_RETURN(options.mode, Choice<Options::Mode>(node, "mode", {"nearest", linear, "cubic"}));
  ASSIGN_OR_RETURN(options.transform,
                   Choice<Options::Transform>(
                       node, "coordinate_transformation_mode",
                       {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  ASSIGN_OR_RETURN(
      options.rounding,
      Choice<Options::Rounding>(node, "nearest_mode",
                                {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  options.antialias = node.GetInt("antialias", 0) != 0;
  options.exclude_outside = node.GetInt("exclude_outside", 0) != 0;
  options.cubic_a = node.GetFloat("cubic_coeff_a", options.cubic_a);
  options.extrapolation = node.GetFloat("extrapolation_value", 0);
  return options;
}

absl::Status InferResize(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {kSizesInput}));
  const Type& x = c.input(0);
  std::optional<Shape> shape = x.shape;
  if (shape) {
    ASSIGN_OR_RETURN(const Ints axes, AxesOrFirst(c.node().GetInts("axes"), x.rank(), x.rank()));
    ASSIGN_OR_RETURN(const Shape sizes, NewSizes(c, axes));
    for (size_t i = 0; i < axes.size(); ++i) (*shape)[axes[i]] = sizes[i];
  }
  return c.SetOutput(0, x.dtype, std::move(shape));
}

absl::StatusOr<std::vector<ResizeAxis>> ResizeAxesOf(KernelContext& c) {
  const Ints &from = c.input(0).dims(), &to = c.output(0).dims();
  const int rank = c.input(0).rank();
  ASSIGN_OR_RETURN(const Ints axes, AxesOrFirst(c.node().GetInts("axes"), rank, rank));
  ASSIGN_OR_RETURN(const auto scales, ScalesOf(c));
  ASSIGN_OR_RETURN(const AspectPolicy policy, AspectPolicyOf(c.node()));
  ASSIGN_OR_RETURN(const ResizeOptions options, ResizeOptionsOf(c));
  std::vector<double> roi;
  if (options.transform == ResizeOptions::Transform::kTfCropAndResize) {
    if (!c.has_input(kRoiInput) || c.input(kRoiInput).size() != 2 * std::ssize(axes)) {
      return Invalid("roi must have ", 2 * axes.size(), " elements");
    }
    ASSIGN_OR_RETURN(roi, ToDoubles(c.input(kRoiInput)));
  }

  std::vector<ResizeAxis> plan(rank);
  for (int i = 0; i < rank; ++i) plan[i] = {.from = from[i], .to = to[i]};
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizeAxis& axis = plan[axes[i]];
    if (axis.from == 0) return Invalid("cannot enlarge the empty axis ", axes[i]);
    axis.extent = axis.to;
    if (!scales->empty()) {
      axis.scale = (*scales)[i];
      // Opset 19 introduced the fractional length, and ONNX's test data uses it. For the opsets
      // before, runtimes and exporters agree on the whole one.
      if (c.opset() >= 19 && axis.to > 1) axis.extent = axis.scale * axis.from;
    } else if (policy == AspectPolicy::kStretch) {
      axis.scale = static_cast<double>(axis.to) / axis.from;
    } else {
      axis.scale = CommonScale(policy, from, axes, c.ints(kSizesInput).value());
    }
    if (!roi.empty()) {
      axis.roi_begin = roi[i];
      axis.roi_end = roi[axes.size() + i];
    }
  }
  return plan;
}

}  // namespace onnx_opt
