// Made-up data sets, and what the loader's tests do with them.
#pragma once

#include <atomic>
#include <functional>

#include "onnx_opt/runtime/loader/loader.h"
#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {

inline int64_t LengthOf(int64_t index) { return 1 + index * 7 % 5; }

// Sample i has an "x" of LengthOf(i) elements, each i + 1.
class Ragged final : public SampleSource {
 public:
  // `before` may delay a read, or fail it.
  explicit Ragged(int64_t size, std::function<absl::Status(int64_t)> before = nullptr)
      : size_(size), before_(std::move(before)) {}

  int64_t size() const override { return size_; }
  absl::StatusOr<NamedData> Read(int64_t index) const override {
    ++reads;
    reads.notify_all();
    if (before_) RETURN_IF_ERROR(before_(index));
    return NamedData{{"x", Tensor::Vector(Ints(LengthOf(index), index + 1))}};
  }

  void WaitForReads(int count) const {
    for (int seen = reads; seen < count; seen = reads) reads.wait(seen);
  }

  mutable std::atomic<int> reads = 0;

 private:
  const int64_t size_;
  const std::function<absl::Status(int64_t)> before_;
};

inline Ints IntsOf(const Tensor& tensor) {
  return {tensor.data<int64_t>(), tensor.data<int64_t>() + tensor.size()};
}

// Checks a batch of Ragged samples, and gives their indices.
inline Ints Verified(const Batch& batch) {
  int64_t longest = 0;
  for (const int64_t index : batch.indices) longest = std::max(longest, LengthOf(index));
  Ints padded, lengths;
  for (const int64_t index : batch.indices) {
    lengths.push_back(LengthOf(index));
    for (int64_t i = 0; i < longest; ++i) padded.push_back(i < LengthOf(index) ? index + 1 : 0);
  }
  CHECK(IntsOf(batch.fields.at(0).tensor) == padded);
  CHECK(IntsOf(batch.fields.at(0).lengths.value_or(Tensor())) == lengths);
  return batch.indices;
}

// The next batch, which must exist.
inline Batch NextOf(DataLoader& loader) {
  std::optional<Batch> batch = Ok(loader.Next());
  REQUIRE(batch);
  return std::move(batch).value_or(Batch());
}

// The rest of an epoch of Ragged samples.
inline std::vector<Ints> Drain(DataLoader& loader) {
  std::vector<Ints> batches;
  while (const std::optional<Batch> batch = Ok(loader.Next())) batches.push_back(Verified(*batch));
  return batches;
}

}  // namespace onnx_opt
