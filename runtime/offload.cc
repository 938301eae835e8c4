#include "onnx_opt/runtime/offload.h"

#include "onnx_opt/ops/tensor/grid_sample.h"
#include "onnx_opt/ops/tensor/pad.h"

namespace onnx_opt {
namespace {

class Parameters final : public OpContext {
 public:
  Parameters(const Step& step, const KernelCall& call)
      : OpContext(*step.node, step.opset), call_(call) {}

  const Tensor* constant(int i) const override {
    return has_input(i) ? &call_.inputs[i]->tensor() : nullptr;
  }

 private:
  const KernelCall& call_;
};

}  // namespace

int Offload::DeviceInputs(const Step& step, const KernelCall& call) const {
  const auto dtype = [&](size_t i) {
    const Datum* input = i < call.inputs.size() ? call.inputs[i] : nullptr;
    return input && input->is_tensor() ? input->tensor().dtype() : DType::kUndefined;
  };
  if (step.callee || step.outputs.size() != 1) return 0;
  if (step.node->Is("Pad")) return BitWidth(dtype(0)) > 0 ? 1 : 0;
  if (!step.node->Is("GridSample")) return 0;
  const absl::StatusOr<GridOptions> options = GridOptionsOf(Parameters(step, call));
  return options.ok() && device_.CanSample(dtype(0), dtype(1), options->mode) ? 2 : 0;
}

absl::Status Offload::Run(const Step& step, KernelCall& call, const Datum* result) {
  RETURN_IF_ERROR(RunShapeRule(*step.def, *step.node, step.opset, call));
  ASSIGN_OR_RETURN(const DeviceTensor y,
                   step.node->Is("Pad") ? Pad(step, call) : GridSample(step, call));
  copies_.insert_or_assign(result, y);
  call.outputs = {
      Tensor::Deferred(y.dtype, y.dims, [&device = device_, y] { return device.Download(y); })};
  return absl::OkStatus();
}

absl::StatusOr<DeviceTensor> Offload::CopyOf(const Datum* datum) {
  if (const auto found = copies_.find(datum); found != copies_.end()) return found->second;
  ASSIGN_OR_RETURN(DeviceTensor copy, device_.Upload(datum->tensor()));
  return copies_[datum] = std::move(copy);
}

absl::StatusOr<DeviceTensor> Offload::Pad(const Step& step, const KernelCall& call) {
  const Parameters parameters(step, call);
  ASSIGN_OR_RETURN(const DeviceTensor x, CopyOf(call.inputs[0]));
  ASSIGN_OR_RETURN(const PadMode mode, PadModeOf(parameters));
  ASSIGN_OR_RETURN(const Shape pads, PadsOf(parameters, std::ssize(x.dims)));
  ASSIGN_OR_RETURN(const std::optional<Tensor> fill, PadFillOf(parameters, x.dtype));
  ASSIGN_OR_RETURN(const PadPlan plan, PadPlan::Make(x.dims, ToInts(pads).value(), mode));
  ASSIGN_OR_RETURN(DeviceTensor y, device_.Allocate(x.dtype, plan.dims));
  const PadJob job = {&plan, x.data.get(), y.data.get(), fill.value().data()};
  RETURN_IF_ERROR(device_.Pad(x.dtype, {&job, 1}));
  return y;
}

absl::StatusOr<DeviceTensor> Offload::GridSample(const Step& step, const KernelCall& call) {
  ASSIGN_OR_RETURN(const GridOptions options, GridOptionsOf(Parameters(step, call)));
  ASSIGN_OR_RETURN(const DeviceTensor x, CopyOf(call.inputs[0]));
  ASSIGN_OR_RETURN(const DeviceTensor grid, CopyOf(call.inputs[1]));
  return device_.GridSample(x, grid, options);
}

}  // namespace onnx_opt
