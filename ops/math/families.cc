#include "onnx_opt/ops/math/families.h"

#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies MathFamilies() { return {BinaryOps(), CastOps(), FormulaOps(), OtherUnaryOps()}; }

}  // namespace onnx_opt
