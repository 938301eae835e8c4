// The options that give a command data to run a model on.
#pragma once

#include <string>
#include <vector>

#include "onnx_opt/runtime/loader/feed.h"
#include "onnx_opt/tools/command.h"

namespace onnx_opt {

struct DataFlags {
  std::string path;
  // Each is NAME=FILE or FILE.
  std::vector<std::string> inputs, expected;

  int64_t batch_size = 0;
  bool by_length = false, skip_bad = false;
  // Each is NAME=INPUT, or NAME=NUMBER for a fill.
  std::vector<std::string> masks, lengths, fills;
  std::string workers = "auto", shard;

  // --data and --input.
  std::vector<Option> InputOptions();
  // Those for running over many samples.
  std::vector<Option> LoaderOptions();
  // It is empty if no data is given, and reports to the standard error. The model must outlive it.
  absl::StatusOr<Feed> Open(const Model& model) const;
};

}  // namespace onnx_opt
