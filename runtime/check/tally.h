#pragma once

#include <set>

#include "onnx_opt/runtime/check/check.h"

namespace onnx_opt {

// Collects the results of a model on a feed. Both it and the options must outlive this.
class Tally {
 public:
  Tally(const Graph& graph, const Feed& data, const CheckOptions& options);
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;

  // The given one, which now reports its bad samples here too.
  const Feed& feed() const { return feed_; }

  // Adds a case for those of the outputs that the sample expects something of.
  absl::Status Compare(int64_t index, const DataSet& set, const NamedData& actual);
  // Adds a case that has been compared already.
  absl::Status Add(CheckReport::Case result, const DataSet& set, const NamedData& actual);
  absl::StatusOr<CheckReport> Finish();

  CheckReport report;

 private:
  Feed feed_;
  const CheckOptions& options_;
  const std::set<std::string> scores_;
};

}  // namespace onnx_opt
