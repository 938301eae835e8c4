// The tables of the files in this folder.
#pragma once

#include <span>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

std::span<const OpDef> BinaryOps();
std::span<const OpDef> CastOps();
std::span<const OpDef> EinsumOps();
std::span<const OpDef> FormulaOps();
std::span<const OpDef> MatrixOps();
std::span<const OpDef> OtherUnaryOps();
std::span<const OpDef> ReductionOps();

}  // namespace onnx_opt
