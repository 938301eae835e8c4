// The kernels' options, which the loader takes too.
#pragma once

#include <nanobind/stl/variant.h>

#include "onnx_opt/ops/tensor/grid_taps.h"
#include "onnx_opt/ops/tensor/pad_batch.h"
#include "onnx_opt/python/support.h"

namespace onnx_opt::python {

using Lists = std::optional<std::variant<int64_t, Ints, std::vector<Ints>>>;

PadBatchOptions::Lists ToLists(const Lists& given);
PadMode ToPadMode(const std::string& mode);
GridOptions ToGridOptions(const std::string& mode, const std::string& padding_mode,
                          bool align_corners);
// Python's numbers keep all their digits.
std::optional<Tensor> FillOf(nb::handle value);

}  // namespace onnx_opt::python
