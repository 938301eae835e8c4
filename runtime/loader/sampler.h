// Which samples make up which batch.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// Takes the batches index, index + count, ... of the whole order. So a sample is in the same batch
// with and without shards.
struct Shard {
  // From "2/8".
  static absl::StatusOr<Shard> Parse(std::string_view text);
  absl::Status Verify() const;

  int64_t index = 0;
  int64_t count = 1;
};

struct SamplerOptions {
  int64_t batch_size = 1;
  // Leaves out a batch that is not full.
  bool drop_last = false;
  // Each epoch then has an order of its own, which follows from `seed` alone.
  bool shuffle = false;
  uint64_t seed = 0;
  // Puts samples of similar length together, so that little is padded.
  bool by_length = false;
  // For `by_length`, one for each sample. Without them a loader reads all samples first, and counts
  // their elements.
  Ints lengths;
  Shard shard;
};

// The batches of one epoch.
class BatchOrder {
 public:
  // The options must be valid.
  BatchOrder(int64_t num_samples, const SamplerOptions& options, int64_t epoch);

  int64_t size() const { return std::ssize(starts_); }
  int64_t num_samples() const;
  // The indices of a batch's samples.
  std::span<const int64_t> operator[](int64_t batch) const;
  // Differs by seed, epoch and batch, but not by shard.
  uint64_t SeedOf(int64_t batch) const;

 private:
  int64_t batch_size_;
  uint64_t epoch_seed_;
  Ints indices_;
  Ints starts_;
};

}  // namespace onnx_opt
