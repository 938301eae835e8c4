// GridSample's arithmetic along one axis. CPU and CUDA kernels share this header; both must be
// compiled without fused multiply-add, which would move positions that lie near a tie.
#pragma once

#include <cmath>
#include <cstdint>

#include "onnx_opt/ops/tensor/pad_index.h"

namespace onnx_opt {

enum class GridMode { kLinear, kNearest, kCubic };
enum class GridPadding { kZeros, kBorder, kReflection };

// Keys' cubic convolution kernel at a distance that is not negative.
template <typename T>
ONNX_OPT_HOST_DEVICE T CubicWeight(T distance, T a = T(-0.75)) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

// The elements that one position blends: 2 for GridMode::kLinear, 4 for kCubic.
template <typename T, int kCount>
struct GridTaps {
  int64_t indices[kCount];  // -1 for a tap that contributes nothing.
  T weights[kCount];
};

struct GridAxis {
  int64_t size;  // At least 1.
  GridPadding padding;
  bool aligned;

  // A grid coordinate in units of elements, brought near enough to the axis to be made an integer
  // without changing what is sampled. NaN if it means no place.
  template <typename T>
  ONNX_OPT_HOST_DEVICE T Position(T coordinate) const {
    const T length = size;
    T position =
        aligned ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
    if (padding == GridPadding::kReflection) {
      const T period = ReflectionPeriod(size, aligned);
      return position > -period && position < period ? position : std::fmod(position, period);
    }
    // An infinite coordinate times a length of zero has the limit zero.
    if (std::isnan(position) && !std::isnan(coordinate)) position = 0;
    return position < -4 ? -4 : position > length + 3 ? length + 3 : position;
  }

  // The element that an index stands for, or -1.
  ONNX_OPT_HOST_DEVICE int64_t Padded(int64_t index) const {
    if (index >= 0 && index < size) return index;
    if (padding == GridPadding::kZeros) return -1;
    return padding == GridPadding::kBorder ? ClampedIndex(index, size)
                                           : ReflectedIndex(index, size, aligned);
  }

  template <typename T>
  ONNX_OPT_HOST_DEVICE int64_t Nearest(T position) const {
    if (std::isnan(position)) return padding == GridPadding::kZeros ? -1 : 0;
    return Padded(static_cast<int64_t>(std::rint(position)));
  }

  // For a position that is not NaN.
  template <int kCount, typename T>
  ONNX_OPT_HOST_DEVICE GridTaps<T, kCount> Taps(T position) const {
    int64_t below = static_cast<int64_t>(position);
    below -= position < static_cast<T>(below);
    const T fraction = position - static_cast<T>(below);
    GridTaps<T, kCount> taps;
    for (int i = 0; i < kCount; ++i) {
      const int step = i + 1 - kCount / 2;
      const T distance = step > 0 ? step - fraction : fraction - step;
      taps.indices[i] = Padded(below + step);
      taps.weights[i] = kCount == 4 ? CubicWeight(distance) : step > 0 ? fraction : 1 - fraction;
    }
    return taps;
  }
};

}  // namespace onnx_opt
