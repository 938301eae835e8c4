#pragma once

#include "onnx_opt/ir/model.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

struct TracedValue {
  const Value* value;
  Datum datum;
};

// Runs the model, and keeps its inputs and whatever its main graph computes on the way to its
// outputs, in the order of the nodes.
absl::StatusOr<std::vector<TracedValue>> Trace(const Model& model, const NamedData& inputs,
                                               uint64_t seed = 0);

}  // namespace onnx_opt
