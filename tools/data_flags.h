// The options that give a command data to run a model on.
#pragma once

#include <string>
#include <vector>

#include "onnx_opt/runtime/check/check.h"
#include "onnx_opt/tools/command.h"

namespace onnx_opt {

struct DataFlags {
  std::string path;
  // Each is NAME=FILE or FILE.
  std::vector<std::string> inputs, expected;

  // --data and --input.
  std::vector<Option> InputOptions();
  // One for each data set; none if no flag is given. The graph must outlive them.
  absl::StatusOr<DataSetLoaders> Loaders(const Graph& graph) const;
};

}  // namespace onnx_opt
