#pragma once

#include <cstdint>
#include <vector>

#include "onnx_opt/runtime/check/input_specs.h"
#include "onnx_opt/runtime/io/data_set.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {

// Up to three sets of random inputs that the session accepts, at different sizes of the dynamic
// dims, with its outputs as the expected ones. Each is named after its shapes. It fails if no
// guess runs, with the error of the likeliest.
absl::StatusOr<std::vector<DataSet>> GenerateDataSets(const Session& session,
                                                      const std::vector<InputSpec>& specs,
                                                      uint64_t seed);

}  // namespace onnx_opt
