// Step functions turn a change in the last bit into a whole step.
#pragma once

#include "onnx_opt/passes/inference.h"

namespace onnx_opt {

// Whether the node magnifies the rounding of all that leads to it: it quantizes something other
// than a constant, or it sums up a phase, whose error grows with each sample.
bool MagnifiesAllRounding(const Node& node);

// Whether the node's float result reaches Floor, a Cast to integers, Equal or the like within a few
// elementwise operators. Sizes and indices are computed that way.
bool FeedsStep(const Node& node, const Inference& inference);

}  // namespace onnx_opt
