// Reasoning about the types that flow through branches, loops and sequences.
#pragma once

#include <string_view>
#include <vector>

#include "onnx_opt/ir/graph.h"
#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// What holds for a value that has one type or the other.
Type Join(const Type& a, const Type& b);

// The type without its contents and symbolic dims, which may mean another size for each item of a
// sequence or in each pass of a loop.
Type ConstantPart(const Type& type);

// The graph of an attribute, which must have these numbers of inputs and outputs.
absl::StatusOr<const Graph*> RequireGraph(const Node& node, std::string_view attribute,
                                          int num_inputs, int num_outputs);

// As c.InferGraph(), for a graph that need not run: its failure only leaves the types unknown.
std::vector<Type> InferOptionalGraph(InferContext& c, const Graph& graph,
                                     std::span<const Type> inputs);

// Infers a loop body whose `num_carried` inputs from `first_carried` on are fed by its first
// outputs. `inputs` has the types of the first pass. The result has the types of the outputs, where
// those of the carried ones hold after any number of passes, none included.
std::vector<Type> InferLoopBody(InferContext& c, const Graph& body, std::vector<Type> inputs,
                                int first_carried, int num_carried);

// The type of `count` elements stacked along a new axis, which may be negative.
absl::StatusOr<Type> StackedType(const Type& element, int64_t axis, const Dim& count);

// Stacks what an output of a body gave in each pass. Without any, its declared type has to do.
absl::StatusOr<Tensor> StackResults(std::span<const Datum> results, const Value& body_output,
                                    int64_t axis);

}  // namespace onnx_opt
