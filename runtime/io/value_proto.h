// ONNX's .pb files: one TensorProto, SequenceProto, OptionalProto or MapProto each.
#pragma once

#include <string>
#include <string_view>

#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

// The bytes do not tell which message they are, so `type` does; an unknown one means a tensor.
absl::StatusOr<NamedDatum> ParseValueProto(std::string_view bytes, const Type& type);

// `type` matters only if it is an optional.
absl::StatusOr<std::string> SerializeValueProto(const NamedDatum& value, const Type& type);

}  // namespace onnx_opt
