// A check that goes on to ask why it failed.
#pragma once

#include "onnx_opt/diagnose/locate.h"
#include "onnx_opt/runtime/check/check.h"

namespace onnx_opt {

struct ExamineOptions {
  CheckOptions check;
  // An output that is out of tolerance passes all the same if it is about as near to the result in
  // double as honest arithmetic in the model's own types is.
  bool in_double = false;
  // Compares the values along the graph even if the outputs agree.
  bool always_traces = false;
};

struct Examination {
  // The report's lines, then the findings.
  std::string ToString() const;

  CheckReport report;
  // For the first sample that fails.
  Location location;
  // Why there is no location, if it was looked for in vain.
  std::string obstacle;
  // Of a shard: equal for the same models, data and options.
  std::string fingerprint;
};

// Without a `candidate`, the model is checked against the expected values in the data.
absl::StatusOr<Examination> Examine(const Model& model, const Model* candidate, const Feed& data,
                                    const ExamineOptions& options);

}  // namespace onnx_opt
