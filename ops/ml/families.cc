#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies MlFamilies() { return {}; }

}  // namespace onnx_opt
