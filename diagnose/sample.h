#pragma once

#include "onnx_opt/runtime/check/check.h"

namespace onnx_opt {

// Inputs that the model accepts: those of the first sample, or else generated ones.
absl::StatusOr<NamedData> SampleInputs(const Model& model, const Feed& data, uint64_t seed = 0);

// For Feed::inferred.
std::shared_ptr<const Model> WithInferredShapes(const Model& model);

}  // namespace onnx_opt
