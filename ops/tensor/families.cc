#include "onnx_opt/ops/tensor/families.h"

#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies TensorFamilies() {
  return {ConstantOps(), GatherOps(), LayoutOps(), PadOps(), ReshapeOps(), SliceOps()};
}

}  // namespace onnx_opt
