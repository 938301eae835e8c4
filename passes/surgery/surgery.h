#pragma once

#include "onnx_opt/passes/optimize.h"

namespace onnx_opt {

// Whether the options ask for more than rewriting: a part, another opset or float16.
bool AsksForSurgery(const OptimizeOptions& options);

// Does those in turn, and optimizes in between.
absl::StatusOr<OptimizeReport> OptimizeWithSurgery(Model& model, const OptimizeOptions& options);

}  // namespace onnx_opt
