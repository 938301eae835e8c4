// Converts a model between versions of ONNX's own domain.
#pragma once

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

inline constexpr int kOldestTargetOpset = 7;

// Replaces the nodes that `target` cannot express by ONNX's function bodies for them, where it has
// such. The model's opset stays.
absl::Status ExpandNewerOperators(Model& model, int target);

// Fails, naming the node, on what `target` cannot express; the model must then not be used. The
// model's functions are converted too, or inlined if their callers supply an attribute that
// changes.
absl::Status ConvertOpset(Model& model, int target, bool trust_dims);

}  // namespace onnx_opt
