#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies NnFamilies() { return {}; }

}  // namespace onnx_opt
