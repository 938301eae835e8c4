#pragma once

#include <span>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

std::span<const OpDef> FourierOps();
std::span<const OpDef> WindowOps();

}  // namespace onnx_opt
