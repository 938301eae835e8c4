#pragma once

#include "onnx_opt/passes/patch.h"
#include "onnx_opt/passes/pattern.h"

namespace onnx_opt {

// `value` times a constant, had by scaling the weights that it comes from. Null if there are none.
const Value* Rescaled(const Match& m, Patch& patch, const Value* value, double factor);

}  // namespace onnx_opt
