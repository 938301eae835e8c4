// The parameters of ReduceSum and its like, and of ArgMax and ArgMin, at any opset.
#pragma once

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// The axes that are reduced in an input of this rank: sorted, non-negative, and spelled out when
// the node means all or none. Nullopt if they are an input whose elements are unknown.
absl::StatusOr<std::optional<Ints>> ReducedAxes(const OpContext& c, int rank);

// Only for 1, as in ONNX's shape inference and ONNX Runtime.
inline bool KeepsDims(const Node& node) { return node.GetInt("keepdims", 1) == 1; }

}  // namespace onnx_opt
