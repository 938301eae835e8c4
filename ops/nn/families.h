// The tables of the files in this folder.
#pragma once

#include <span>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

std::span<const OpDef> AttentionOps();
std::span<const OpDef> ConvOps();
std::span<const OpDef> DeformConvOps();
std::span<const OpDef> NormalizationOps();
std::span<const OpDef> PoolOps();
std::span<const OpDef> QuantizationOps();
std::span<const OpDef> QuantizedProductOps();
std::span<const OpDef> SoftmaxOps();

}  // namespace onnx_opt
