// Padding as the CPU and CUDA kernels take it.
#pragma once

#include <span>

#include "absl/container/inlined_vector.h"
#include "onnx_opt/ir/tensor.h"
#include "onnx_opt/ops/tensor/pad_index.h"

namespace onnx_opt {

struct PadPlan {
  // `pads` lists the begins of all axes, then their ends.
  static absl::StatusOr<PadPlan> Make(std::span<const int64_t> dims, std::span<const int64_t> pads,
                                      PadMode mode);

  PadMode mode;
  // Of the result.
  Ints dims;
  int64_t size = 0;
  // The same padding in as few axes as possible, but at least one. Each keeps an element, unless it
  // is the only one.
  absl::InlinedVector<PadAxis<int64_t>, 4> axes;
};

// One tensor to pad. `from` and `to` are in the memory of whichever device does it.
struct PadJob {
  const PadPlan* plan;
  const void* from;
  void* to;
  // One element in host memory, or null for zero.
  const void* fill;
};

// Does the jobs on the CPU.
void RunPadJobs(DType dtype, std::span<const PadJob> jobs);

}  // namespace onnx_opt
