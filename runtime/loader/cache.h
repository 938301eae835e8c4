#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

// Keeps the samples that come first, up to a limit. It never evicts: an epoch reads each sample
// once, so a newcomer would be of no more use than the one that it replaces. For any thread.
class SampleCache {
 public:
  explicit SampleCache(int64_t max_bytes) : max_bytes_(max_bytes) {}

  std::optional<NamedData> Find(int64_t index) const;
  void Offer(int64_t index, const NamedData& sample);

 private:
  const int64_t max_bytes_;
  mutable std::mutex mutex_;
  int64_t bytes_ = 0;
  std::unordered_map<int64_t, NamedData> samples_;
};

}  // namespace onnx_opt
