// The attributes and inputs of Resize and Upsample in one form for all opsets.
#pragma once

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

struct ResizeOptions {
  enum class Mode { kNearest, kLinear, kCubic };
  enum class Transform {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kTfHalfPixelForNn,
    kTfCropAndResize,
  };
  // Before opset 11 there is only kOutwards: down when enlarging, up when shrinking.
  enum class Rounding { kPreferFloor, kPreferCeil, kFloor, kCeil, kOutwards };

  Mode mode = Mode::kNearest;
  Transform transform = Transform::kAsymmetric;
  Rounding rounding = Rounding::kOutwards;
  bool antialias = false;
  bool exclude_outside = false;
  float cubic_a = -0.75f;
  float extrapolation = 0;
};

struct ResizeAxis {
  int64_t from = 0;
  int64_t to = 0;
  double scale = 1;
  // The output's length as align_corners counts it, which can have a fraction.
  double extent = 0;
  double roi_begin = 0;
  double roi_end = 1;

  bool is_identity() const { return from == to && scale == 1 && roi_begin == 0 && roi_end == 1; }
};

absl::StatusOr<ResizeOptions> ResizeOptionsOf(const OpContext& c);

// The shape rule.
absl::Status InferResize(InferContext& c);

// One for each axis of the input.
absl::StatusOr<std::vector<ResizeAxis>> ResizeAxesOf(KernelContext& c);

}  // namespace onnx_opt
