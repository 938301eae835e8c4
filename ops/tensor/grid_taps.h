// GridSample's options, and its arithmetic for single numbers. CPU and CUDA kernels share this.
#pragma once

#include <cmath>
#include <cstdint>

#include "onnx_opt/ops/tensor/pad_index.h"

namespace onnx_opt {

enum class GridMode { kLinear, kNearest, kCubic };
enum class GridPadding { kZeros, kBorder, kReflection };

struct GridOptions {
  GridMode mode = GridMode::kLinear;
  GridPadding padding = GridPadding::kZeros;
  bool align_corners = false;
};

inline constexpr double kGridCubicA = -0.75;
// Twice this, and a little more, is still a whole number that a float holds exactly.
inline constexpr int64_t kMaxFloatAxis = 1 << 22;

// Along each axis.
ONNX_OPT_HOST_DEVICE constexpr int TapCount(GridMode mode) {
  return mode == GridMode::kNearest ? 1 : mode == GridMode::kLinear ? 2 : 4;
}

namespace scalar {

// clang-format off
template <typename N> ONNX_OPT_HOST_DEVICE N Constant(double value) { return static_cast<N>(value); }
template <typename N> ONNX_OPT_HOST_DEVICE N Floor(N x) { return std::floor(x); }
template <typename N> ONNX_OPT_HOST_DEVICE N Round(N x) { return std::rint(x); }
template <typename N> ONNX_OPT_HOST_DEVICE N Min(N a, N b) { return a < b ? a : b; }
template <typename N> ONNX_OPT_HOST_DEVICE N Max(N a, N b) { return a > b ? a : b; }
template <typename N> ONNX_OPT_HOST_DEVICE bool IsNaN(N x) { return std::isnan(x); }
template <typename N> ONNX_OPT_HOST_DEVICE N IfThenElse(bool test, N a, N b) { return test ? a : b; }
// clang-format on

template <typename N>
ONNX_OPT_HOST_DEVICE N Remainder(N x, N period) {
  return std::fabs(x) < period ? x : std::fmod(x, period);
}

#include "onnx_opt/ops/tensor/grid_axis-inl.h"

}  // namespace scalar

// Keys' cubic convolution kernel at a distance that is not negative.
inline double CubicWeight(double distance, double a) {
  if (distance <= 1) return scalar::NearCubicWeight(distance, a);
  return distance < 2 ? scalar::FarCubicWeight(distance, a) : 0;
}

}  // namespace onnx_opt
