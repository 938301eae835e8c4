// Work on whole batches that a loader does before it hands them over.
#pragma once

#include "onnx_opt/runtime/loader/batch.h"

namespace onnx_opt {

class Model;

// Several workers call it at once. `device` is the loader's, or null.
using Transform = std::function<absl::Status(Batch& batch, const std::shared_ptr<Device>& device)>;

// ONNX's Pad on a field. `pads` leaves out the batch axis: the other axes' begins, then their ends.
Transform PadTransform(std::string field, Ints pads, PadMode mode,
                       std::optional<Tensor> fill = std::nullopt);

// Replaces a field with its samples at the points of the field `grid`.
Transform GridSampleTransform(std::string field, std::string grid, GridOptions options = {});

// Runs a model on the fields that are named as its inputs. Its outputs become fields, in place of
// those that it has read.
absl::StatusOr<Transform> ModelTransform(std::shared_ptr<const Model> model);

// Uploads the fields that are on the host, other than strings.
absl::Status MoveToDevice(Batch& batch, const std::shared_ptr<Device>& device);

}  // namespace onnx_opt
