// The floating-point types that are narrower than float, one element at a time.
#pragma once

#include <cstdint>

#include "onnx_opt/ir/dtype.h"

namespace onnx_opt {

// Cast's attributes. They concern only the 8-bit floating-point types.
struct CastOptions {
  enum class Rounding { kUp, kDown, kNearest };
  bool saturate = true;
  Rounding rounding = Rounding::kUp;  // To float8e8m0.
};

inline bool IsMinifloat(DType dtype) { return IsFloat(dtype) && BitWidth(dtype) < 32; }

float DecodeMinifloat(DType dtype, uint16_t bits);
uint16_t EncodeMinifloat(DType dtype, double value, CastOptions options);

}  // namespace onnx_opt
