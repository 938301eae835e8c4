// GridSample on the CPU. No tensor is empty, and the grid holds floats or doubles. Unless the mode
// is kNearest, `x` is complex, or holds floats or doubles that are at least as wide.
#pragma once

#include "onnx_opt/ir/tensor.h"
#include "onnx_opt/ops/tensor/grid_taps.h"

namespace onnx_opt {

// Not for complex numbers. Returns false, having done nothing, for strings and a few rare shapes.
bool SampleVectorized(const Tensor& x, const Tensor& grid, const GridOptions& options, Tensor& y);

void SampleAnything(const Tensor& x, const Tensor& grid, const GridOptions& options, Tensor& y);

}  // namespace onnx_opt
