// What `check` and the optimizer's --check share.
#pragma once

#include "onnx_opt/diagnose/examine.h"
#include "onnx_opt/tools/data_flags.h"
#include "onnx_opt/tools/json.h"

namespace onnx_opt {

struct CheckFlags {
  DataFlags data;
  Tolerance tolerance;
  int64_t seed = 0;
  bool float64 = false;
  // The path of an HTML page.
  std::string report;

  // `others`, followed by the options that set these flags.
  std::vector<Option> After(std::vector<Option> others);
  bool IsSet() const;
  absl::StatusOr<ExamineOptions> ToOptions() const;
};

// From the NAME=SIZE of --dim.
absl::StatusOr<std::pair<std::string, int64_t>> ParseDimSize(const std::string& text);

Json ToJson(const Examination& examination);

}  // namespace onnx_opt
