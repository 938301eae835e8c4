// GridSample. Neighbouring threads take neighbouring points, so the grid and the result are read
// and written in whole cache lines.
#pragma once

#include <cmath>

#include "onnx_opt/cuda/portable.h"
#include "onnx_opt/ops/tensor/grid_taps.h"

namespace onnx_opt::cuda {

struct SampleOperands {
  // In the precision of the grid, whatever `Wide` is.
  template <typename Wide>
  ONNX_OPT_HOST_DEVICE Wide Position(int64_t at, int64_t size) const {
    if (sizeof(Wide) == sizeof(double) && grid_type == DType::kDouble) {
      return scalar::GridAxis<double>(size, options).Position(static_cast<const double*>(grid)[at]);
    }
    return scalar::GridAxis<float>(size, options).Position(NarrowCoordinate(at));
  }

  ONNX_OPT_HOST_DEVICE float NarrowCoordinate(int64_t at) const {
    if (grid_type == DType::kFloat) return ReadOnly(static_cast<const float*>(grid) + at);
    const uint16_t bits = ReadOnly(static_cast<const uint16_t*>(grid) + at);
    return grid_type == DType::kFloat16 ? Float16::Widen(bits) : Bfloat16::Widen(bits);
  }

  const void* x;
  const void* grid;
  void* y;
  DType grid_type;
  GridOptions options;
  int64_t channels;
  // Elements in one channel of `x` and of `y`.
  int64_t plane;
  int64_t points;
};

// For 2-D and 3-D, with planes and a grid that 32 bits can index. A thread finds the taps of one
// point, and keeps them in registers for the channels of its layer.
template <typename Format, typename Wide, int kRank, int kTaps>
struct SampleKernel {
  using Stored = typename Format::Stored;
  // So many channels have their loads in flight together.
  static constexpr int kBatch = kTaps == 4 ? 1 : 4;

  ONNX_OPT_HOST_DEVICE void operator()(int64_t thread, int layer) const {
    Taps taps;
    ONNX_OPT_UNROLL
    for (int axis = kRank - 1, stride = 1; axis >= 0; stride *= sizes[axis--]) {
      const int64_t at = (thread + 1) * kRank - 1 - axis;
      // The axes are made beforehand, as that takes conversions that are slow on a GPU.
      const Wide position = sizeof(Wide) == sizeof(float)
                                ? axes[axis].Position(p.NarrowCoordinate(at))
                                : p.Position<Wide>(at, sizes[axis]);
      const auto along = axes[axis].template Taps<kTaps>(position);
      ONNX_OPT_UNROLL
      for (int k = 0; k < kTaps; ++k) {
        taps.offsets[axis][k] = static_cast<int32_t>(along.indices[k]) * stride;
        taps.weights[axis][k] = along.weights[k];
      }
    }

    const int32_t image = points.Divide(static_cast<int32_t>(thread));
    const int64_t channel = int64_t{layer} * layer_channels, first = image * p.channels + channel;
    const Stored* in = static_cast<const Stored*>(p.x) + first * p.plane;
    Stored* out = static_cast<Stored*>(p.y) + first * p.points + (thread - image * p.points);
    int count = p.channels - channel < layer_channels ? p.channels - channel : layer_channels;
    for (; count > 0; count -= kBatch, in += kBatch * p.plane, out += kBatch * p.points) {
      Stored results[kBatch];
      ONNX_OPT_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (i < count) results[i] = Sample(taps, in + i * p.plane);
      }
      ONNX_OPT_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (i < count) out[i * p.points] = results[i];
      }
    }
  }

  SampleOperands p;
  scalar::GridAxis<Wide> axes[kRank];
  int32_t sizes[kRank];
  Divisor<int32_t> points;
  int32_t layer_channels;

 private:
  struct Taps {
    int32_t offsets[kRank][kTaps];  // Negative for a tap that reads a zero.
    Wide weights[kRank][kTaps];
  };

  static ONNX_OPT_HOST_DEVICE Stored Sample(const Taps& taps, const Stored* plane) {
    if constexpr (kTaps == 1) {
      return Sum<0>(taps, plane, 0, true);
    } else {
      return Format::Round(Sum<0>(taps, plane, 0, true));
    }
  }

  // Over the taps of this and the later axes.
  template <int kAxis>
  static ONNX_OPT_HOST_DEVICE auto Sum(const Taps& taps, const Stored* plane, int32_t offset,
                                       bool is_inside) {
    if constexpr (kAxis == kRank) {
      return Format::Widen(is_inside ? ReadOnly(plane + offset) : Stored{0});
    } else if constexpr (kTaps == 1) {
      const int32_t step = taps.offsets[kAxis][0];
      return Sum<kAxis + 1>(taps, plane, offset + step, is_inside && step >= 0);
    } else {
      Wide sum = 0;
      ONNX_OPT_UNROLL
      for (int k = 0; k < kTaps; ++k) {
        const int32_t step = taps.offsets[kAxis][k];
        const Wide inner = Sum<kAxis + 1>(taps, plane, offset + step, is_inside && step >= 0);
        sum = std::fma(inner, taps.weights[kAxis][k], sum);
      }
      return sum;
    }
  }
};

// For all else: other ranks, integers, huge planes. A thread makes one element, in double.
struct SampleAnythingKernel {
  static constexpr int kMaxRank = 24;

  ONNX_OPT_HOST_DEVICE void operator()(int64_t thread, int /*layer*/) const {
    const int64_t plane = thread / p.points;
    const int64_t point = plane / p.channels * p.points + thread % p.points;
    if (p.options.mode == GridMode::kNearest) return Copy(plane, point, thread);
    switch (dtype) {
        // clang-format off
      case DType::kFloat16: return Blend<Float16>(plane, point, thread);
      case DType::kBfloat16: return Blend<Bfloat16>(plane, point, thread);
      case DType::kFloat: return Blend<Plain<float>>(plane, point, thread);
      case DType::kInt8: return Blend<Integer<int8_t>>(plane, point, thread);
      case DType::kInt16: return Blend<Integer<int16_t>>(plane, point, thread);
      case DType::kInt32: return Blend<Integer<int32_t>>(plane, point, thread);
      case DType::kInt64: return Blend<Integer<int64_t>>(plane, point, thread);
      case DType::kUint8: return Blend<Integer<uint8_t>>(plane, point, thread);
      case DType::kUint16: return Blend<Integer<uint16_t>>(plane, point, thread);
      case DType::kUint32: return Blend<Integer<uint32_t>>(plane, point, thread);
      case DType::kUint64: return Blend<Integer<uint64_t>>(plane, point, thread);
      default: return Blend<Plain<double>>(plane, point, thread);
        // clang-format on
    }
  }

  SampleOperands p;
  DType dtype;
  int element_size;
  int rank;
  int64_t sizes[kMaxRank];

 private:
  // Truncates and saturates; NaN gives 0.
  template <typename T>
  struct Integer : Plain<T> {
    static ONNX_OPT_HOST_DEVICE T Round(double value) {
      constexpr bool kSigned = T(-1) < T(0);
      constexpr T kHighest = ~uint64_t{0} >> (64 - 8 * sizeof(T) + kSigned);
      constexpr T kLowest = static_cast<T>(~kHighest);
      if (std::isnan(value)) return 0;
      if (value >= static_cast<double>(kHighest)) return kHighest;
      return value <= static_cast<double>(kLowest) ? kLowest : static_cast<T>(value);
    }
  };

  template <int kTaps>
  ONNX_OPT_HOST_DEVICE scalar::GridTaps<double, kTaps> TapsOf(int64_t point, int axis) const {
    const double position = p.Position<double>((point + 1) * rank - 1 - axis, sizes[axis]);
    return scalar::GridAxis<double>(sizes[axis], p.options).Taps<kTaps>(position);
  }

  ONNX_OPT_HOST_DEVICE void Copy(int64_t plane, int64_t point, int64_t target) const {
    int64_t offset = plane;
    for (int axis = 0; axis < rank && offset >= 0; ++axis) {
      const int64_t index = TapsOf<1>(point, axis).indices[0];
      offset = index < 0 ? -1 : offset * sizes[axis] + index;
    }
    for (int i = 0; i < element_size; ++i) {
      static_cast<uint8_t*>(p.y)[target * element_size + i] =
          offset < 0 ? 0 : static_cast<const uint8_t*>(p.x)[offset * element_size + i];
    }
  }

  template <typename Format>
  ONNX_OPT_HOST_DEVICE void Blend(int64_t plane, int64_t point, int64_t target) const {
    using Stored = typename Format::Stored;
    const int bits = p.options.mode == GridMode::kLinear ? 1 : 2;
    scalar::GridTaps<double, 4> taps[kMaxRank];
    FindTaps(point, taps);
    double sum = 0;
    for (int combination = 0; combination < 1 << (bits * rank); ++combination) {
      int64_t offset = plane;
      double weight = 1;
      for (int axis = 0; axis < rank; ++axis) {
        const int k = combination >> (bits * (rank - 1 - axis)) & ((1 << bits) - 1);
        const int64_t index = taps[axis].indices[k];
        offset = index < 0 || offset < 0 ? -1 : offset * sizes[axis] + index;
        weight *= taps[axis].weights[k];
      }
      sum +=
          weight * Format::Widen(offset < 0 ? Stored{0} : static_cast<const Stored*>(p.x)[offset]);
    }
    static_cast<Stored*>(p.y)[target] = Format::Round(sum);
  }

  ONNX_OPT_HOST_DEVICE void FindTaps(int64_t point, scalar::GridTaps<double, 4>* taps) const {
    for (int axis = 0; axis < rank; ++axis) {
      if (p.options.mode == GridMode::kCubic) {
        taps[axis] = TapsOf<4>(point, axis);
      } else {
        const auto two = TapsOf<2>(point, axis);
        taps[axis] = {{two.indices[0], two.indices[1]}, {two.weights[0], two.weights[1]}};
      }
    }
  }
};

}  // namespace onnx_opt::cuda
