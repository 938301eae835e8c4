#include "onnx_opt/ir/dtype.h"

#include <iterator>

namespace onnx_opt {
namespace {

enum Family { kOther, kReal, kSigned, kUnsigned };

struct Description {
  std::string_view name;
  int bits;
  Family family;
};

constexpr Description kDescriptions[] = {
    {"undefined", 0, kOther},     {"float", 32, kReal},      {"uint8", 8, kUnsigned},
    {"int8", 8, kSigned},         {"uint16", 16, kUnsigned}, {"int16", 16, kSigned},
    {"int32", 32, kSigned},       {"int64", 64, kSigned},    {"string", 0, kOther},
    {"bool", 8, kOther},          {"float16", 16, kReal},    {"double", 64, kReal},
    {"uint32", 32, kUnsigned},    {"uint64", 64, kUnsigned}, {"complex64", 64, kOther},
    {"complex128", 128, kOther},  {"bfloat16", 16, kReal},   {"float8e4m3fn", 8, kReal},
    {"float8e4m3fnuz", 8, kReal}, {"float8e5m2", 8, kReal},  {"float8e5m2fnuz", 8, kReal},
    {"uint4", 4, kUnsigned},      {"int4", 4, kSigned},      {"float4e2m1", 4, kReal},
    {"float8e8m0", 8, kReal},     {"uint2", 2, kUnsigned},   {"int2", 2, kSigned},
};

const Description& Describe(DType dtype) {
  return kDescriptions[IsKnown(dtype) ? static_cast<int>(dtype) : 0];
}

}  // namespace

bool IsKnown(DType dtype) {
  return dtype > DType::kUndefined && static_cast<size_t>(dtype) < std::size(kDescriptions);
}

std::string_view Name(DType dtype) { return Describe(dtype).name; }
bool IsFloat(DType dtype) { return Describe(dtype).family == kReal; }
bool IsInteger(DType dtype) { return Describe(dtype).family == kSigned || IsUnsigned(dtype); }
bool IsUnsigned(DType dtype) { return Describe(dtype).family == kUnsigned; }
int BitWidth(DType dtype) { return Describe(dtype).bits; }

int ElementSize(DType dtype) {
  return dtype == DType::kString ? static_cast<int>(sizeof(std::string))
                                 : (BitWidth(dtype) + 7) / 8;
}

}  // namespace onnx_opt
