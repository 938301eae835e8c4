#pragma once

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// Whether ONNX Runtime is known to treat this node otherwise than the standard does. Such a node is
// left alone, so that the model keeps its results in both. Its shape rule has given `output`.
bool IsDisputed(const InferContext& c, const Type& output);

}  // namespace onnx_opt
