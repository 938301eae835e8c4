// Checks a model's outputs against expected ones, or against those of another model.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "onnx_opt/ir/model.h"
#include "onnx_opt/runtime/compare.h"
#include "onnx_opt/runtime/io/data_set.h"

namespace onnx_opt {

struct CheckReport {
  struct Output {
    bool ok() const { return comparison.ok() || is_rounding; }

    std::string name;
    Comparison comparison;
    // What a run in double says of an output that is out of tolerance.
    std::string verdict;
    bool is_rounding = false;
  };
  struct Case {
    bool ok() const;

    std::string name;
    // Why the candidate did not run on inputs that the reference accepts.
    std::string error;
    std::vector<Output> outputs;
    // The first model cannot reproduce its own outputs under other rounding. So each value of the
    // second that agreed with the first's was replaced by that, before it was used.
    bool is_stepwise = false;
  };

  bool ok() const;
  // A line for each case and output, and the verdict.
  std::string ToString() const;

  bool has_generated_inputs = false;
  std::vector<Case> cases;
};

struct CheckOptions {
  Tolerance tolerance;
  // For generated inputs and random operators.
  uint64_t seed = 0;
  // Sizes of named dims in generated inputs.
  std::map<std::string, int64_t> dims;
  // Lets the candidate be a part of the reference, with any of its values as inputs and outputs.
  bool allows_part = false;
  // Sees each data set with the outputs that were compared with it, and may add verdicts.
  std::function<absl::Status(const DataSet&, const NamedData&, CheckReport::Case&)> inspect;
};

// Each is called once, so that only one data set is in memory at a time.
using DataSetLoaders = std::vector<std::function<absl::StatusOr<DataSet>()>>;

// Both return an error, and no report, if the check could not be made or nothing was compared.
absl::StatusOr<CheckReport> CheckAgainstData(const Model& model, const DataSetLoaders& data,
                                             const CheckOptions& options = {});
// Without data, it generates inputs. Expected values in the data play no part.
absl::StatusOr<CheckReport> CheckModels(const Model& reference, const Model& candidate,
                                        const DataSetLoaders& data = {},
                                        const CheckOptions& options = {});

}  // namespace onnx_opt
