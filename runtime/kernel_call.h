// Runs one node on concrete data: the shape rule, then the kernel.
#pragma once

#include <vector>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// What a kernel needs from whoever runs it.
class KernelHost {
 public:
  virtual ~KernelHost() = default;
  virtual absl::StatusOr<Tensor> Allocate(DType dtype, Ints dims) = 0;
  virtual absl::StatusOr<std::vector<Datum>> RunGraph(const Graph& graph,
                                                      std::vector<Datum> inputs) = 0;
  virtual uint64_t DrawSeed(const Node& node, int64_t count) = 0;
};

// The operands of a node. Using one object for node after node saves allocations.
struct KernelCall {
  // By position; null where the node leaves one out.
  std::vector<const Datum*> inputs;
  std::vector<Datum> outputs;

  // Working space of RunKernel().
  std::vector<Type> input_types;
  std::vector<Type> output_types;
  std::vector<Tensor> allocated;
};

// Whether the operator runs without a function body. `def` may be null.
inline bool HasKernel(const OpDef* def) { return def && (def->run || def->Has(kReshapes)); }

// Fills call.outputs. Errors do not name the node.
absl::Status RunKernel(const OpDef& def, const Node& node, int opset, KernelHost& host,
                       KernelCall& call);

// Only the first step of RunKernel(), which checks the inputs.
absl::Status RunShapeRule(const OpDef& def, const Node& node, int opset, KernelCall& call);

}  // namespace onnx_opt
