// An accelerator that pads and samples tensors in a memory of its own. cuda/ implements it.
#pragma once

#include <memory>
#include <span>

#include "onnx_opt/ops/tensor/grid_taps.h"
#include "onnx_opt/ops/tensor/pad_plan.h"

namespace onnx_opt {

// A dense row-major array that only its device can read. Copies share the elements.
struct DeviceTensor {
  DType dtype;
  Ints dims;
  std::shared_ptr<void> data;
};

// Work is queued, and done in the order of the calls. Tensors may be dropped while it is under way,
// and may outlive the device. A fault in a kernel shows in a later call. Any thread may call.
class Device {
 public:
  virtual ~Device() = default;

  virtual absl::StatusOr<DeviceTensor> Allocate(DType dtype, Ints dims) = 0;
  virtual absl::StatusOr<DeviceTensor> Upload(const Tensor& loaded) = 0;
  // The elements of loaded tensors of one type, one after the other, as a vector.
  virtual absl::StatusOr<DeviceTensor> UploadJoined(std::span<const Tensor> parts) = 0;
  // These two wait for the queue.
  virtual absl::StatusOr<Tensor> Download(const DeviceTensor& tensor) = 0;
  virtual absl::Status Synchronize() = 0;

  // Any type but strings. All the jobs have one mode, and take one launch.
  virtual absl::Status Pad(DType dtype, std::span<const PadJob> jobs) = 0;

  virtual bool CanSample(DType x, DType grid, GridMode mode) const = 0;
  virtual absl::StatusOr<DeviceTensor> GridSample(const DeviceTensor& x, const DeviceTensor& grid,
                                                  const GridOptions& options) = 0;
};

}  // namespace onnx_opt
