// The parameters of convolutions and pools.
#pragma once

#include <span>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// Checked, and with defaults filled in. The lists cover the spatial axes.
struct Window {
  enum class AutoPad { kNone, kSameUpper, kSameLower };

  int rank() const { return static_cast<int>(kernel.size()); }
  // From the first tap to the last, inclusive.
  int64_t Extent(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  // The number of positions on an input of this size.
  Dim OutputSize(int axis, const Dim& input) const;

  Ints kernel;
  Ints strides;
  Ints dilations;
  // All begins, then all ends. Zeros for VALID, and while auto_pad leaves them to the input's size.
  Ints pads;
  AutoPad auto_pad = AutoPad::kNone;
  bool ceil_mode = false;
  int64_t groups = 1;
};

// The kernel's sizes are those of `weights`, where the operator has them, or else the attribute's.
absl::StatusOr<Window> WindowOf(const Node& node, std::span<const int64_t> weights = {});

// The same for a convolution whose weights are input `weights`; nullopt if the kernel is unknown.
absl::StatusOr<std::optional<Window>> WindowOf(const InferContext& c, int weights);

// The window with the pads that auto_pad gives on an input of these dims, [N, C, ...].
Window ResolvePads(Window window, std::span<const int64_t> input);

// [N, channels, ...] for the positions of the window on `input`, whose shape may be unknown.
absl::StatusOr<Shape> WindowedShape(const Window& window, const Type& input, Dim channels);

// The dims of `input`, which has two axes before the spatial ones; unknown dims if its rank is.
absl::StatusOr<Shape> ImageShape(const Type& input, int spatial_rank);

}  // namespace onnx_opt
