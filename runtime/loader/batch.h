// Samples that are padded to one shape and stacked.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnx_opt/ops/tensor/pad_batch.h"
#include "onnx_opt/runtime/device.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

class BufferPool;

// The tensors of one name.
struct Field {
  // bool[samples, extent]: true where a sample has elements of its own along that axis of its own.
  absl::StatusOr<Tensor> Mask(int64_t axis = 0) const;

  std::string name;
  // [samples, ...]. While the elements are on a device, Load() downloads them.
  Tensor tensor;
  std::optional<DeviceTensor> on_device;
  // int64[samples, rank]: the dims of each sample before it was padded. Nullopt once a transform
  // has changed the shape.
  std::optional<Tensor> lengths;
};

struct Batch {
  // An error lists the fields that there are.
  absl::StatusOr<const Field*> Find(std::string_view name) const;

  // Of the samples, in the source.
  Ints indices;
  std::vector<Field> fields;
  // As they were read; only with LoaderOptions::keeps_samples.
  std::vector<NamedData> samples;
};

struct Collation {
  // Which of the samples' tensors become fields. By default, all.
  std::function<bool(const std::string& name)> selects;
  // By default each axis is padded with zeros to its largest extent in the batch.
  std::map<std::string, PadBatchOptions> by_field;
  PadBatchOptions others;
};

// Why each sample cannot share a batch with most of the others, if so: for its names, element types
// or ranks.
std::vector<absl::Status> FindMisfits(std::span<const NamedData> samples,
                                      const Collation& collation);

// There must be samples, and no misfit. With a device they are uploaded as they are, and padded
// there; strings stay on the host.
absl::StatusOr<std::vector<Field>> Collate(std::span<const NamedData> samples,
                                           const Collation& collation, BufferPool& buffers,
                                           const std::shared_ptr<Device>& device = nullptr);

// A field without lengths, whose elements are on the device.
Field FieldOnDevice(std::string name, DeviceTensor tensor, std::shared_ptr<Device> device);

}  // namespace onnx_opt
