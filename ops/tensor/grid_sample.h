#pragma once

#include "onnx_opt/ops/op.h"
#include "onnx_opt/ops/tensor/grid_taps.h"

namespace onnx_opt {

struct GridOptions {
  GridMode mode = GridMode::kLinear;
  GridPadding padding = GridPadding::kZeros;
  bool align_corners = false;
};

// From a GridSample node of any opset.
absl::StatusOr<GridOptions> GridOptionsOf(const OpContext& c);

// Samples loaded tensors whose dims agree into `y`, which has the resulting dims.
absl::Status GridSampleInto(const Tensor& x, const Tensor& grid, const GridOptions& options,
                            Tensor& y);

}  // namespace onnx_opt
