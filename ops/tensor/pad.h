#pragma once

#include "onnx_opt/ops/op.h"
#include "onnx_opt/ops/tensor/pad_index.h"

namespace onnx_opt {

// These hide the differences between the opsets of a Pad node.

absl::StatusOr<PadMode> PadModeOf(const OpContext& c);

// The begins of all `rank` axes, then their ends; an InferContext also gives symbolic ones.
absl::StatusOr<Shape> PadsOf(const OpContext& c, int rank);

// The fill value as a loaded tensor of one element. Nullopt if it is an input that is not known.
absl::StatusOr<std::optional<Tensor>> PadFillOf(const OpContext& c, DType dtype);

// Pads a loaded tensor into one that has the resulting dims. A null `fill` stands for zero.
absl::Status PadInto(const Tensor& x, std::span<const int64_t> pads, PadMode mode,
                     const Tensor* fill, Tensor& y);

}  // namespace onnx_opt
