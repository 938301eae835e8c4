#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies ControlFamilies() { return {}; }

}  // namespace onnx_opt
