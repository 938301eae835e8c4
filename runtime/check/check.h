// Checks a model's outputs against expected ones, or against those of another model.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "onnx_opt/runtime/check/report.h"
#include "onnx_opt/runtime/loader/feed.h"

namespace onnx_opt {

struct CheckOptions {
  Tolerance tolerance;
  // For generated inputs and random operators.
  uint64_t seed = 0;
  // Sizes of named dims in generated inputs.
  std::map<std::string, int64_t> dims;
  // Lets the candidate be a part of the reference, with any of its values as inputs and outputs.
  bool allows_part = false;
  // Sees each sample with the outputs that were compared with it, and may add verdicts.
  std::function<absl::Status(const DataSet&, const NamedData&, CheckReport::Case&)> inspect;
};

// Both return an error, and no report, if the check could not be made or nothing was compared.
// For a shard, the latter shows only when the reports are merged.
absl::StatusOr<CheckReport> CheckAgainstData(const Model& model, const Feed& data,
                                             const CheckOptions& options = {});
// Without data, it generates inputs. Expected values in the data play no part.
absl::StatusOr<CheckReport> CheckModels(const Model& reference, const Model& candidate,
                                        const Feed& data = {}, const CheckOptions& options = {});

}  // namespace onnx_opt
