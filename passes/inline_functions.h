#pragma once

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// Replaces calls of the model's functions by their bodies, and drops the functions that are then
// unused. A function whose opsets give its operators another meaning than the model's stays.
// Returns the number of calls replaced. Fails on recursion, and on expansion past the limits below.
absl::StatusOr<int64_t> InlineFunctions(Model& model);

inline constexpr int kMaxCallDepth = 100;
inline constexpr int64_t kMaxInlinedNodes = 10'000'000;

}  // namespace onnx_opt
