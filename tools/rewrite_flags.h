#pragma once

#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/tools/command.h"

namespace onnx_opt {

// What the optimizer and `explain` share: the options that decide which rewrites are made.
struct RewriteFlags {
  OptimizeOptions options;
  std::vector<std::string> passes, input_shapes, dims;
  int64_t opset = 0;

  // `others`, followed by the options that set these flags.
  std::vector<Option> After(std::vector<Option> others);
  absl::StatusOr<OptimizeOptions> ToOptions() const;
};

}  // namespace onnx_opt
