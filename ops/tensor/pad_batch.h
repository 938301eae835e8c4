// Pads the samples of a batch at the end of their axes, as DALI's fn.pad does.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnx_opt/ops/tensor/pad_plan.h"

namespace onnx_opt {

// On each selected axis, a sample's extent becomes the larger of its own and a target, rounded up
// to a multiple of `align`. The target is `shape` if that is positive, or else the batch's largest.
struct PadBatchOptions {
  // One list for all samples, or one for each.
  using Lists = std::variant<Ints, std::vector<Ints>>;

  // Empty selects every axis.
  Lists axes;
  // In place of `axes`: letters of the layout, as "HW" of "HWC".
  std::string axis_names;
  std::string layout;
  // An entry for each selected axis, or none. A list for all samples may also have a single one.
  Lists shape;
  Lists align;
  // Loaded, of any type: a scalar, or a vector with an element for each sample. By default zero.
  std::optional<Tensor> fill_value;
};

// The padded samples lie one after the other in one buffer.
class PadBatchPlan {
 public:
  static absl::StatusOr<PadBatchPlan> Make(DType dtype, std::span<const Ints> sample_dims,
                                           const PadBatchOptions& options);

  int64_t num_samples() const { return std::ssize(samples_); }
  const Ints& dims(int64_t sample) const { return samples_[sample].dims; }
  // In elements.
  int64_t offset(int64_t sample) const { return offsets_[sample]; }
  int64_t size() const { return offsets_.back(); }
  // The buffer as one tensor, [samples, ...]; an error if the padded samples differ in shape.
  absl::StatusOr<Ints> DenseDims() const;

  // For RunPadJobs() or a Device. The jobs point into this plan.
  std::vector<PadJob> Jobs(std::span<const void* const> samples, void* buffer) const;

 private:
  std::vector<PadPlan> samples_;
  Ints offsets_ = {0};
  Tensor fills_;
};

// Fill values in the type of the data. Floats are rounded, but integers must be exact.
absl::StatusOr<Tensor> ConvertFill(const Tensor& loaded, DType dtype);

// On the CPU, from loaded tensors of one type and rank. The results share one new buffer.
absl::StatusOr<std::vector<Tensor>> PadBatch(std::span<const Tensor> samples,
                                             const PadBatchOptions& options = {});

}  // namespace onnx_opt
