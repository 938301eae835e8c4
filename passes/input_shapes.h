#pragma once

#include "onnx_opt/passes/optimize.h"

namespace onnx_opt {

// Applies `input_shapes` and `dims` to the inputs' declared types. A named dim that one input's new
// shape fixes is not changed in the others.
absl::Status SetInputShapes(Graph& graph, const OptimizeOptions& options);

// From "1,3,224,224", "1x3x224x224" or "[N, 3, ?, -1]". The last two entries are unknown dims.
absl::StatusOr<Shape> ParseShape(std::string_view text);

}  // namespace onnx_opt
