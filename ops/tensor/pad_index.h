// Which element an index outside an axis stands for. CPU and CUDA kernels share this header.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define ONNX_OPT_HOST_DEVICE __host__ __device__
#else
#define ONNX_OPT_HOST_DEVICE
#endif

namespace onnx_opt {

enum class PadMode { kConstant, kReflect, kEdge, kWrap };

// The following need size >= 1.

ONNX_OPT_HOST_DEVICE inline int64_t ClampedIndex(int64_t index, int64_t size) {
  return index < 0 ? 0 : index >= size ? size - 1 : index;
}

ONNX_OPT_HOST_DEVICE inline int64_t PeriodicIndex(int64_t index, int64_t size) {
  const int64_t rest = index % size;
  return rest < 0 ? rest + size : rest;
}

// The mirrors stand on the outer elements if `aligned` (2 1 | 0 1 2), else beside them (1 0 | 0 1).
ONNX_OPT_HOST_DEVICE inline int64_t ReflectionPeriod(int64_t size, bool aligned) {
  return size == 1 ? 2 : aligned ? 2 * size - 2 : 2 * size;
}

ONNX_OPT_HOST_DEVICE inline int64_t ReflectedIndex(int64_t index, int64_t size, bool aligned) {
  if (size == 1) return 0;
  const int64_t period = ReflectionPeriod(size, aligned);
  const int64_t phase = PeriodicIndex(index, period);
  return phase < size ? phase : period - phase - (aligned ? 0 : 1);
}

// One axis of a Pad. Negative pads crop first; what is left is then padded.
struct PadAxis {
  int64_t size;
  int64_t begin;
  int64_t end;

  // Not positive if nothing is left, which only PadMode::kConstant allows.
  ONNX_OPT_HOST_DEVICE int64_t kept() const {
    return size + (begin < 0 ? begin : 0) + (end < 0 ? end : 0);
  }

  // The input index for an output index; -1 for the fill value.
  ONNX_OPT_HOST_DEVICE int64_t Source(int64_t index, PadMode mode) const {
    const int64_t count = kept();
    int64_t place = index - (begin > 0 ? begin : 0);
    if (place < 0 || place >= count) {
      if (mode == PadMode::kConstant) return -1;
      place = mode == PadMode::kEdge   ? ClampedIndex(place, count)
              : mode == PadMode::kWrap ? PeriodicIndex(place, count)
                                       : ReflectedIndex(place, count, true);
    }
    return begin < 0 ? place - begin : place;
  }
};

}  // namespace onnx_opt
