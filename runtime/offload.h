// The part of a run that takes place on a Device. Only the runtime's own sources need this.
#pragma once

#include <unordered_map>

#include "onnx_opt/runtime/device.h"
#include "onnx_opt/runtime/kernel_call.h"
#include "onnx_opt/runtime/program.h"

namespace onnx_opt {

// A result stays on the device. Its slot holds a deferred tensor, which downloads it when loaded.
class Offload {
 public:
  explicit Offload(Device& device) : device_(device) {}

  Device& device() const { return device_; }

  // How many of the step's first inputs the device reads: none if the step runs on the CPU.
  int DeviceInputs(const Step& step, const KernelCall& call) const;
  // The other inputs must be loaded. `result` is the slot that will hold the output.
  absl::Status Run(const Step& step, KernelCall& call, const Datum* result);
  // Frees the device's copy of a slot, if it has one.
  void Forget(const Datum* slot) { copies_.erase(slot); }

 private:
  absl::StatusOr<DeviceTensor> CopyOf(const Datum* datum);
  absl::StatusOr<DeviceTensor> Pad(const Step& step, const KernelCall& call);
  absl::StatusOr<DeviceTensor> GridSample(const Step& step, const KernelCall& call);

  Device& device_;
  // By the address of the slot or constant.
  std::unordered_map<const Datum*, DeviceTensor> copies_;
};

}  // namespace onnx_opt
