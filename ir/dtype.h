#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace onnx_opt {

// Element types, numbered as in TensorProto. A newer file may hold numbers that are not listed.
enum class DType : int32_t {
  kUndefined = 0,
  kFloat,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kInt32,
  kInt64,
  kString,
  kBool,
  kFloat16,
  kDouble,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
  kBfloat16,
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kUint4,
  kInt4,
  kFloat4E2M1,
  kFloat8E8M0,
  kUint2,
  kInt2,
};

// The name in ONNX's text format, such as "float16".
std::string_view Name(DType dtype);

// Whether this is one of the listed types, other than kUndefined.
bool IsKnown(DType dtype);
// Real floating point of any width.
bool IsFloat(DType dtype);
// Signed or unsigned integers; not bool.
bool IsInteger(DType dtype);
bool IsUnsigned(DType dtype);

// Bits per element in a file; 0 for strings and unknown types.
int BitWidth(DType dtype);

// Bytes per element in memory, where 4-bit and 2-bit elements take one byte each (signed integers
// are sign-extended) and strings are std::string objects.
int ElementSize(DType dtype);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Name(dtype));
}

template <typename T>
inline constexpr DType kDTypeOf = DType::kUndefined;
// clang-format off
template <> inline constexpr DType kDTypeOf<float> = DType::kFloat;
template <> inline constexpr DType kDTypeOf<double> = DType::kDouble;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::kUint8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::kUint16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::kUint32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::kUint64;
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<std::string> = DType::kString;
// clang-format on

}  // namespace onnx_opt
