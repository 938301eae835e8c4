#pragma once

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// Checks the IR's own invariants: lists, producers and uses agree with each other, and every value
// is defined, in scope, before it is read. It knows nothing of what operators mean.
absl::Status Verify(const Graph& graph);
absl::Status Verify(const Model& model);

}  // namespace onnx_opt
