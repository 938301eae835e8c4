#include "onnx_opt/ops/tensor/pad_plan.h"

#include "onnx_opt/ir/dim.h"

namespace onnx_opt {

absl::StatusOr<PadPlan> PadPlan::Make(std::span<const int64_t> dims, std::span<const int64_t> pads,
                                      PadMode mode) {
  const size_t rank = dims.size();
  if (pads.size() != 2 * rank) {
    return Invalid("pads ", ToString(pads), " do not match ", rank, " axes");
  }
  for (const int64_t pad : pads) {
    if (pad > Dim::kMaxSize || pad < -Dim::kMaxSize) {
      return Invalid("pads ", ToString(pads), " are too large");
    }
  }
  const auto axis_at = [&](size_t i) { return PadAxis<int64_t>{dims[i], pads[i], pads[rank + i]}; };
  PadPlan plan = {.mode = mode, .dims = Ints(rank)};
  for (size_t i = 0; i < rank; ++i) plan.dims[i] = axis_at(i).padded();
  ASSIGN_OR_RETURN(plan.size, CheckedElementCount(plan.dims));

  for (size_t i = 0; i < rank; ++i) {
    const PadAxis<int64_t> axis = axis_at(i);
    if (plan.size == 0 || axis.kept() <= 0) {
      if (plan.size > 0 && mode != PadMode::kConstant) {
        return Invalid("axis ", i, " keeps no element to pad with");
      }
      plan.axes = {{0, 0, plan.size}};
      return plan;
    }
    // Only a constant does not depend on the place within a merged element.
    const bool merges = !plan.axes.empty() && !axis.is_padded() &&
                        (mode == PadMode::kConstant || !plan.axes.back().is_padded());
    if (merges) {
      const PadAxis<int64_t> outer = plan.axes.back();
      plan.axes.back() = {outer.size * axis.size, outer.begin * axis.size, outer.end * axis.size};
    } else if (axis.is_padded() || axis.size != 1) {
      plan.axes.push_back(axis);
    }
  }
  if (plan.axes.empty()) plan.axes.push_back({1, 0, 0});
  return plan;
}

}  // namespace onnx_opt
