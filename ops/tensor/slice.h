#pragma once

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// What a Slice node says of one axis. Bounds are as given: negative ones count from the end.
struct SliceAxis {
  int axis;  // In [0, rank).
  Dim start;
  Dim end;
  Dim step;

  // The first index that is read from an axis of this size, if any is.
  Dim First(const Dim& size) const;
  // How many are read.
  Dim Length(const Dim& size) const;
};

// For any opset; an InferContext also gives symbolic bounds. Nullopt if the axes are unknown.
absl::StatusOr<std::optional<std::vector<SliceAxis>>> SliceAxesOf(const OpContext& c, int rank);

}  // namespace onnx_opt
