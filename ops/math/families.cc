#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies MathFamilies() { return {}; }

}  // namespace onnx_opt
