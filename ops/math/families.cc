#include "onnx_opt/ops/math/families.h"

#include "onnx_opt/ops/registry.h"

namespace onnx_opt {

OpFamilies MathFamilies() {
  return {BinaryOps(), CastOps(),       EinsumOps(),   FormulaOps(),
          MatrixOps(), OtherUnaryOps(), ReductionOps()};
}

}  // namespace onnx_opt
