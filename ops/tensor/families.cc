#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies TensorFamilies() { return {}; }

}  // namespace onnx_opt
