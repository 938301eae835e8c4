#pragma once

#include "onnx_opt/cuda/stream.h"
#include "onnx_opt/runtime/device.h"

namespace onnx_opt::cuda {

// Runs Pad and GridSample on a stream, such as that of OpenStream().
std::unique_ptr<Device> DeviceOn(std::shared_ptr<Stream> stream);

}  // namespace onnx_opt::cuda
