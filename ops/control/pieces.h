// Takes tensors apart and puts them together, for loops and sequences.
#pragma once

#include <span>

#include "onnx_opt/ops/datum.h"

namespace onnx_opt {

// The part [begin, begin + length) along an axis. All three must be in range.
absl::StatusOr<Tensor> Cut(const Tensor& tensor, int axis, int64_t begin, int64_t length);
// The part at one index, without the axis.
absl::StatusOr<Tensor> Pick(const Tensor& tensor, int axis, int64_t index);

// These two check that there are tensors and that they fit together. The axis may be negative.
absl::StatusOr<Tensor> Concatenate(std::span<const Datum> parts, int64_t axis);
// Along a new axis.
absl::StatusOr<Tensor> Stack(std::span<const Datum> parts, int64_t axis);

}  // namespace onnx_opt
