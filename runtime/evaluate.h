#pragma once

#include <span>
#include <vector>

#include "onnx_opt/ir/node.h"
#include "onnx_opt/ops/datum.h"

namespace onnx_opt {

// Whether EvaluateNode() has a kernel for the operator. If not, it turns to ONNX's function bodies,
// whose first use takes some 20 ms.
bool HasKernel(OpId op, int opset);

// Runs one node that has no subgraphs, with the kernels of a Session. Inputs and outputs go by
// position, with any Datum standing for one that is left out; tensors must be loaded. `opset` is
// the version of the node's domain. Errors name the node.
absl::StatusOr<std::vector<Datum>> EvaluateNode(const Node& node, int opset,
                                                std::span<const Datum> inputs);

}  // namespace onnx_opt
