#pragma once

#include "onnx_opt/ir/op_id.h"

namespace onnx_opt {

// Whether ONNX defines the operator, and in the same way, at both versions of its domain. The first
// call takes some 20 ms.
bool HasSameSchema(OpId op, int opset, int other_opset);

}  // namespace onnx_opt
