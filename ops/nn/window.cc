#include "onnx_opt/ops/nn/window.h"

#include <algorithm>

namespace onnx_opt {
namespace {

// Keeps products of two parameters far from overflow.
constexpr int64_t kMaxParameter = int64_t{1} << 30;

absl::Status CheckList(std::string_view name, const Ints& list, size_t size, int64_t lowest) {
  const auto in_range = [&](int64_t value) { return value >= lowest && value <= kMaxParameter; };
  if (list.size() == size && std::ranges::all_of(list, in_range)) return absl::OkStatus();
  return Invalid(name, " ", ToString(list), " must be ", size, " numbers from ", lowest, " to ",
                 kMaxParameter);
}

absl::StatusOr<Ints> ReadList(const Node& node, std::string_view name, size_t size,
                              int64_t lowest) {
  Ints list = node.GetInts(name);
  if (list.empty()) list.assign(size, lowest);
  RETURN_IF_ERROR(CheckList(name, list, size, lowest));
  return list;
}

}  // namespace

Dim Window::OutputSize(int axis, const Dim& input) const {
  const int64_t stride = strides[axis];
  if (auto_pad != AutoPad::kNone) return CeilDiv(input, stride);
  int64_t slack = pads[rank() + axis] - Extent(axis) + stride;
  // Rounding up adds no window that would start beyond the input.
  if (ceil_mode) slack = std::min<int64_t>(slack, 0) + stride - 1;
  return FloorDiv(input + pads[axis] + slack, stride);
}

absl::StatusOr<Window> WindowOf(const Node& node, std::span<const int64_t> weights) {
  Window window = {.kernel = node.GetInts("kernel_shape"),
                   .ceil_mode = node.GetInt("ceil_mode", 0) != 0,
                   .groups = node.GetInt("group", 1)};
  if (window.groups < 1) return Invalid("group must be positive");
  if (weights.size() > 2) {
    const Ints kernel(weights.begin() + 2, weights.end());
    if (!window.kernel.empty() && window.kernel != kernel) {
      return Invalid("kernel_shape ", ToString(window.kernel), " does not fit the weights");
    }
    window.kernel = kernel;
  }
  const size_t rank = window.kernel.size();
  if (rank == 0) return Invalid("the kernel has no axes");
  RETURN_IF_ERROR(CheckList("kernel_shape", window.kernel, rank, 1));
  ASSIGN_OR_RETURN(window.strides, ReadList(node, "strides", rank, 1));
  ASSIGN_OR_RETURN(window.dilations, ReadList(node, "dilations", rank, 1));
  ASSIGN_OR_RETURN(window.pads, ReadList(node, "pads", 2 * rank, 0));

  const std::string_view mode = node.GetString("auto_pad", "");
  if (mode.empty() || mode == "NOTSET") return window;
  window.pads.assign(2 * rank, 0);
  if (mode == "SAME_UPPER") {
    window.auto_pad = Window::AutoPad::kSameUpper;
  } else if (mode == "SAME_LOWER") {
    window.auto_pad = Window::AutoPad::kSameLower;
  } else if (mode != "VALID") {
    return Invalid("auto_pad ", Quote(mode), " is unknown");
  }
  return window;
}

absl::StatusOr<std::optional<Window>> WindowOf(const InferContext& c, int weights) {
  if (std::optional<Shape> shape = c.input(weights).shape) {
    if (shape->size() < 3) return Invalid("weights ", c.input(weights), " have no kernel axes");
    (*shape)[0] = (*shape)[1] = 1;
    if (const std::optional<Ints> dims = ToInts(*shape)) return WindowOf(c.node(), *dims);
  }
  if (c.node().GetInts("kernel_shape").empty()) return std::nullopt;
  return WindowOf(c.node());
}

Window ResolvePads(Window window, std::span<const int64_t> input) {
  if (window.auto_pad == Window::AutoPad::kNone) return window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t size = input[axis + 2];
    const int64_t last_start = (window.OutputSize(axis, size).value() - 1) * window.strides[axis];
    const int64_t total = std::max<int64_t>(last_start + window.Extent(axis) - size, 0);
    window.pads[axis] = (total + (window.auto_pad == Window::AutoPad::kSameLower)) / 2;
    window.pads[window.rank() + axis] = total - window.pads[axis];
  }
  window.auto_pad = Window::AutoPad::kNone;
  return window;
}

absl::StatusOr<Shape> ImageShape(const Type& input, int spatial_rank) {
  if (!input.shape) return Shape(spatial_rank + 2);
  if (input.rank() == spatial_rank + 2) return *input.shape;
  return Invalid(input, " does not fit a kernel with ", spatial_rank, " axes");
}

absl::StatusOr<Shape> WindowedShape(const Window& window, const Type& input, Dim channels) {
  ASSIGN_OR_RETURN(Shape shape, ImageShape(input, window.rank()));
  shape[1] = std::move(channels);
  for (int axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = window.OutputSize(axis, shape[axis + 2]);
    if (ProvablyLess(shape[axis + 2], 0)) return Invalid("the kernel is larger than ", input);
  }
  return shape;
}

}  // namespace onnx_opt
