// The tables of this folder's files.
#pragma once

#include <span>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

std::span<const OpDef> Col2ImOps();
std::span<const OpDef> ConstantOps();
std::span<const OpDef> DetectionOps();
std::span<const OpDef> GatherOps();
std::span<const OpDef> GridSampleOps();
std::span<const OpDef> LayoutOps();
std::span<const OpDef> OrderOps();
std::span<const OpDef> PadOps();
std::span<const OpDef> ReshapeOps();
std::span<const OpDef> ResizeOps();
std::span<const OpDef> ScatterOps();
std::span<const OpDef> SliceOps();
std::span<const OpDef> StringOps();
std::span<const OpDef> TfIdfOps();

}  // namespace onnx_opt
