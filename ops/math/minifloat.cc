#include "onnx_opt/ops/math/minifloat.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace onnx_opt {
namespace {

constexpr int kAbsent = -1;

// A sign, an exponent and a mantissa. The codes are those of positive values.
struct Format {
  int sign;
  int mantissa_bits;
  int bias;
  int largest;
  int infinity;
  int nan;
  bool can_saturate = true;

  // The code that would be -0 is NaN.
  bool has_unsigned_zero() const { return nan == sign; }
};

Format FormatOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return {0x8000, 10, 15, 0x7BFF, 0x7C00, 0x7E00, false};
    case DType::kBfloat16:
      return {0x8000, 7, 127, 0x7F7F, 0x7F80, 0x7FC0, false};
    case DType::kFloat8E4M3FN:
      return {0x80, 3, 7, 0x7E, kAbsent, 0x7F};
    case DType::kFloat8E4M3FNUZ:
      return {0x80, 3, 8, 0x7F, kAbsent, 0x80};
    case DType::kFloat8E5M2:
      return {0x80, 2, 15, 0x7B, 0x7C, 0x7E};
    case DType::kFloat8E5M2FNUZ:
      return {0x80, 2, 16, 0x7F, kAbsent, 0x80};
    default:
      return {0x8, 1, 1, 0x7, kAbsent, kAbsent};
  }
}

double PowerOfTwo(int exponent) { return std::bit_cast<double>(int64_t{exponent + 1023} << 52); }

// float8e8m0 is a bare exponent.
constexpr int kE8M0Bias = 127;
constexpr int kE8M0Nan = 0xFF;

uint16_t EncodeE8M0(double value, CastOptions options) {
  if (std::isnan(value)) return kE8M0Nan;
  const double magnitude = std::clamp(std::abs(value), 0x1p-127, 0x1p127);
  if (magnitude != std::abs(value) && !options.saturate) return kE8M0Nan;
  const int exponent = std::ilogb(magnitude);
  const double mantissa = magnitude * PowerOfTwo(-exponent);
  const bool up = (options.rounding == CastOptions::Rounding::kUp && mantissa > 1) ||
                  (options.rounding == CastOptions::Rounding::kNearest && mantissa >= 1.5);
  return exponent + kE8M0Bias + up;
}

}  // namespace

float DecodeMinifloat(DType dtype, uint16_t bits) {
  if (dtype == DType::kFloat8E8M0) return bits == kE8M0Nan ? NAN : PowerOfTwo(bits - kE8M0Bias);
  const Format format = FormatOf(dtype);
  if (bits == format.nan) return NAN;
  const float sign = (bits & format.sign) != 0 ? -1 : 1;
  const int code = bits & (format.sign - 1);
  if (code > format.largest) return std::copysign(code == format.infinity ? INFINITY : NAN, sign);
  const int exponent = std::max(code >> format.mantissa_bits, 1);
  const int steps = code - ((exponent - 1) << format.mantissa_bits);
  return sign * steps * PowerOfTwo(exponent - format.bias - format.mantissa_bits);
}

uint16_t EncodeMinifloat(DType dtype, double value, CastOptions options) {
  if (dtype == DType::kFloat8E8M0) return EncodeE8M0(value, options);
  const Format format = FormatOf(dtype);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan == kAbsent ? format.sign : sign | format.nan;

  // Anything beyond 2^200 overflows all formats alike.
  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent = std::ilogb(std::max(magnitude, PowerOfTwo(1 - format.bias)));
  const int steps = std::lrint(magnitude * PowerOfTwo(format.mantissa_bits - exponent));
  const int code = ((exponent + format.bias - 1) << format.mantissa_bits) + steps;
  if (code == 0 && format.has_unsigned_zero()) return 0;
  if (code <= format.largest) return sign | code;
  if ((options.saturate && format.can_saturate) || format.nan == kAbsent) {
    return sign | format.largest;
  }
  return sign | (format.infinity == kAbsent ? format.nan : format.infinity);
}

}  // namespace onnx_opt
