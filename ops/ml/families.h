// The tables of this folder's files.
#pragma once

#include <span>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

inline constexpr std::string_view kMl = "ai.onnx.ml";

std::span<const OpDef> EncoderOps();
std::span<const OpDef> FeatureOps();
std::span<const OpDef> LinearModelOps();
std::span<const OpDef> TreeOps();

}  // namespace onnx_opt
