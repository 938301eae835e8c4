#pragma once

#include "onnx_opt/ops/op.h"
#include "onnx_opt/ops/tensor/grid_taps.h"

namespace onnx_opt {

// From a GridSample node of any opset.
absl::StatusOr<GridOptions> GridOptionsOf(const OpContext& c);

// The dims of the result, if these operands can be sampled.
absl::StatusOr<Ints> CheckGridSample(DType x_type, const Ints& x, DType grid_type, const Ints& grid,
                                     GridMode mode);

// Samples loaded tensors whose dims agree into `y`, which has the resulting dims.
absl::Status GridSampleInto(const Tensor& x, const Tensor& grid, const GridOptions& options,
                            Tensor& y);

}  // namespace onnx_opt
