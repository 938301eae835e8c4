#include "onnx_opt/ops/control/families.h"

#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies ControlFamilies() {
  return {FlexAttentionOps(), FlowOps(), OptionalOps(), ScanOps(), SequenceOps()};
}

}  // namespace onnx_opt
