#pragma once

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// Replaces calls of the model's functions by their bodies, and drops the functions that are then
// unused. A function whose opsets give its operators another meaning than the model's stays.
// Returns the number of calls replaced. Fails where CheckExpansion() does.
absl::StatusOr<int64_t> InlineFunctions(Model& model);

}  // namespace onnx_opt
