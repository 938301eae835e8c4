// Optimizes a model, and looks for anything that the optimizer's promises rule out.
#pragma once

#include <vector>

#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

// Random inputs for a sketch or a parsed model. Dynamic dims take `sizes` in turn: one size to a
// name if `names_bind`, else one to an axis.
NamedData Feed(const Model& model, const Ints& sizes, uint64_t seed, bool names_bind = true);

// Feeds of several sizes, with dims of 0 and 1 among them.
std::vector<NamedData> Feeds(const Model& model, uint64_t seed = 0);

// The optimized copy, with the IR verified after each rewrite. Fails unless it gives the original's
// outputs for each feed that the original accepts, of which there must be one, and unless a second
// run leaves it as it is.
absl::StatusOr<Model> OptimizeChecked(const Model& model, const OptimizeOptions& options,
                                      const std::vector<NamedData>& feeds);

// Fails if a run contradicts a type, size, range or element that has been inferred.
absl::Status CheckInference(const Model& model, const std::vector<NamedData>& feeds);

}  // namespace onnx_opt
