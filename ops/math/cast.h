#pragma once

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/minifloat.h"
#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// From the attributes `saturate` and `round_mode`.
absl::StatusOr<CastOptions> CastOptionsOf(const Node& node);

absl::Status ConvertInto(const Tensor& loaded, Tensor& out, CastOptions options);

// An attribute that names an element type; kUndefined if it is absent or 0.
absl::StatusOr<DType> DTypeAttribute(const Node& node, std::string_view name);

}  // namespace onnx_opt
