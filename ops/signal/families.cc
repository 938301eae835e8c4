#include "onnx_opt/ops/signal/families.h"

#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies SignalFamilies() { return {FourierOps(), WindowOps()}; }

}  // namespace onnx_opt
