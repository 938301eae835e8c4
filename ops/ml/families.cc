#include "onnx_opt/ops/ml/families.h"

#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies MlFamilies() { return {EncoderOps(), FeatureOps(), LinearModelOps(), TreeOps()}; }

}  // namespace onnx_opt
