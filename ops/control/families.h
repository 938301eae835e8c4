#pragma once

#include <span>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

std::span<const OpDef> FlexAttentionOps();
std::span<const OpDef> FlowOps();
std::span<const OpDef> OptionalOps();
std::span<const OpDef> ScanOps();
std::span<const OpDef> SequenceOps();

}  // namespace onnx_opt
