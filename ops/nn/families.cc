#include "onnx_opt/ops/nn/families.h"

#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies NnFamilies() {
  return {AttentionOps(), ConvOps(),         DeformConvOps(),       NormalizationOps(),
          PoolOps(),      QuantizationOps(), QuantizedProductOps(), SoftmaxOps()};
}

}  // namespace onnx_opt
