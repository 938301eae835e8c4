#include "onnx_opt/ops/tensor/families.h"

#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies TensorFamilies() {
  return {Col2ImOps(),  ConstantOps(), DetectionOps(), GatherOps(),  GridSampleOps(),
          LayoutOps(),  OrderOps(),    PadOps(),       ReshapeOps(), ResizeOps(),
          ScatterOps(), SliceOps(),    StringOps(),    TfIdfOps()};
}

}  // namespace onnx_opt
