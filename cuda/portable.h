// What lets a kernel's per-thread code compile for the GPU and, to be tested, for the host.
#pragma once

#include <bit>
#include <cstdint>

#include "onnx_opt/ops/math/minifloat.h"
#include "onnx_opt/ops/tensor/pad_index.h"

#ifdef __CUDA_ARCH__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define ONNX_OPT_UNROLL _Pragma("unroll")
#else
#define ONNX_OPT_UNROLL
#endif

namespace onnx_opt::cuda {

// From memory that the kernel does not write, so that the load may be issued ahead of stores.
template <typename T>
ONNX_OPT_HOST_DEVICE T ReadOnly(const T* from) {
#ifdef __CUDA_ARCH__
  return __ldg(from);
#else
  return *from;
#endif
}

// How elements are stored, widened for arithmetic, and rounded again.
template <typename T>
struct Plain {
  using Stored = T;
  static ONNX_OPT_HOST_DEVICE T Widen(T stored) { return stored; }
  template <typename Wide>
  static ONNX_OPT_HOST_DEVICE T Round(Wide value) {
    return static_cast<T>(value);
  }
};

template <DType kType>
struct Half {
  using Stored = uint16_t;
  static ONNX_OPT_HOST_DEVICE float Widen(uint16_t bits) {
#ifdef __CUDA_ARCH__
    return kType == DType::kFloat16 ? float(__ushort_as_half(bits))
                                    : float(__ushort_as_bfloat16(bits));
#else
    return DecodeMinifloat(kType, bits);
#endif
  }
  template <typename Wide>
  static ONNX_OPT_HOST_DEVICE uint16_t Round(Wide value) {
#ifdef __CUDA_ARCH__
    return kType == DType::kFloat16 ? __half_as_ushort(__half(value))
                                    : __bfloat16_as_ushort(__nv_bfloat16(value));
#else
    return EncodeMinifloat(kType, value, {});
#endif
  }
};
using Float16 = Half<DType::kFloat16>;
using Bfloat16 = Half<DType::kBfloat16>;

// Divides numbers that are not negative by a positive one that is known beforehand.
template <typename Index>
struct Divisor {
  Divisor() = default;
  explicit Divisor(Index value) : value(value) {}
  ONNX_OPT_HOST_DEVICE Index Divide(Index dividend) const { return dividend / value; }

  Index value;
};

// A GPU has no instruction for division, so this multiplies by a rounded reciprocal.
template <>
struct Divisor<int32_t> {
  Divisor() = default;
  explicit Divisor(int32_t value)
      : value(value),
        shift(std::bit_width(static_cast<uint32_t>(value - 1))),
        factor((((uint64_t{1} << shift) - value) << 32) / value + 1) {}
  ONNX_OPT_HOST_DEVICE int32_t Divide(int32_t dividend) const {
    const uint32_t n = dividend, high = uint64_t{n} * factor >> 32;
    return (high + n) >> shift;
  }

  int32_t value;
  uint32_t shift;
  uint32_t factor;
};

}  // namespace onnx_opt::cuda
