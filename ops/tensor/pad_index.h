// Which element an index outside an axis stands for. CPU and CUDA kernels share this header.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define ONNX_OPT_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define ONNX_OPT_HOST_DEVICE inline
#endif

namespace onnx_opt {

enum class PadMode { kConstant, kReflect, kEdge, kWrap };

// The following need size >= 1. An Index is a signed integer that can hold four times the size.

template <typename Index>
ONNX_OPT_HOST_DEVICE Index ClampedIndex(Index index, Index size) {
  return index < 0 ? 0 : index >= size ? size - 1 : index;
}

template <typename Index>
ONNX_OPT_HOST_DEVICE Index PeriodicIndex(Index index, Index size) {
  // Most pads are shorter than their axis, and need no division.
  if (index < -size || index >= 2 * size) index %= size;
  return index < 0 ? index + size : index >= size ? index - size : index;
}

// The mirrors stand on the outer elements if `aligned` (2 1 | 0 1 2), else beside them (1 0 | 0 1).
template <typename Index>
ONNX_OPT_HOST_DEVICE Index ReflectionPeriod(Index size, bool aligned) {
  return aligned && size > 1 ? 2 * size - 2 : 2 * size;
}

template <typename Index>
ONNX_OPT_HOST_DEVICE Index ReflectedIndex(Index index, Index size) {
  if (size == 1) return 0;
  const Index period = ReflectionPeriod(size, true);
  const Index phase = PeriodicIndex(index, period);
  return phase < size ? phase : period - phase;
}

// One axis of a Pad. Negative pads crop first; what is left is then padded.
template <typename Index>
struct PadAxis {
  Index size;
  Index begin;
  Index end;

  ONNX_OPT_HOST_DEVICE bool is_padded() const { return begin != 0 || end != 0; }
  ONNX_OPT_HOST_DEVICE Index padded() const { return size + begin + end; }
  // Not positive if nothing is left, which only PadMode::kConstant allows.
  ONNX_OPT_HOST_DEVICE Index kept() const {
    return size + (begin < 0 ? begin : 0) + (end < 0 ? end : 0);
  }

  // The input index for an output index; -1 for the fill value.
  ONNX_OPT_HOST_DEVICE Index Source(Index index, PadMode mode) const {
    const Index count = kept();
    Index place = index - (begin > 0 ? begin : 0);
    if (place < 0 || place >= count) {
      if (mode == PadMode::kConstant) return -1;
      place = mode == PadMode::kEdge   ? ClampedIndex(place, count)
              : mode == PadMode::kWrap ? PeriodicIndex(place, count)
                                       : ReflectedIndex(place, count);
    }
    return begin < 0 ? place - begin : place;
  }
};

}  // namespace onnx_opt
