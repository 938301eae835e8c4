#pragma once

#include "onnx_opt/runtime/check/check.h"

namespace onnx_opt {

// Inputs that the model accepts: those of the first data set, or else generated ones.
absl::StatusOr<NamedData> SampleInputs(const Model& model, const DataSetLoaders& data,
                                       uint64_t seed = 0);

}  // namespace onnx_opt
