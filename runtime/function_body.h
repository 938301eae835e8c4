// The graphs that stand in for nodes without a kernel.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// A function's body, made to fit one call.
struct FunctionBody {
  // Its inputs are the CallArguments() of the node.
  std::unique_ptr<Graph> graph;
  // One for each output of the node; null where the node leaves it out.
  std::vector<const Value*> results;
  Opsets opsets;
};

// A node's inputs by position, null ones too, then the values that its subgraphs capture.
std::vector<Value*> CallArguments(const Node& call);

absl::StatusOr<FunctionBody> Instantiate(const Function& function, const Node& call);

// Says "not supported" unless ONNX defines the operator by a function.
absl::Status RequireStandardFunction(OpId op, int opset);

// The body of that function. It may depend on the element types and ranks of the inputs.
absl::StatusOr<FunctionBody> InstantiateStandard(const Node& call, int opset,
                                                 std::span<const Type> input_types);

}  // namespace onnx_opt
