#pragma once

#include "onnx_opt/ir/model.h"
#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// Whether ONNX Runtime is known to treat this node otherwise than the standard does. Such a node is
// left alone, so that the model keeps its results in both. Its shape rule has given `output`.
bool IsDisputed(const InferContext& c, const Type& output);

// Before opset 11, the branches of an If must give equal shapes. One that breaks this runs only as
// long as the runtime cannot infer them, which any rewrite may change. The model has been inferred.
const Node* FindFragileIf(const Model& model);

}  // namespace onnx_opt
