// Makes a model compute in another floating-point type.
#pragma once

#include <map>
#include <string>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// The largest finite magnitude that each value of the main graph has been seen to hold, by name.
using Magnitudes = std::map<std::string, double>;

// Computes in float16 wherever that is safe, and returns the number of such nodes. Inputs and
// outputs keep their types. Weights must be initializers, as Optimize() leaves them.
int64_t ConvertToHalf(Model& model, const Magnitudes& seen = {});

// Computes in double wherever the operator allows it. Inputs keep their types, and outputs do not.
absl::Status ConvertToDouble(Model& model);

}  // namespace onnx_opt
