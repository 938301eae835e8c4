#include "onnx_opt/runtime/loader/sampler.h"

#include <xxhash.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "absl/strings/numbers.h"

namespace onnx_opt {
namespace {

// A shuffled order is sorted by length in runs of this many batches, so that batches still vary.
constexpr int64_t kBatchesPerRun = 64;

uint64_t Mix(uint64_t seed, int64_t word) { return XXH3_64bits_withSeed(&word, sizeof word, seed); }

// std::shuffle differs between standard libraries.
void Shuffle(Ints& items, std::mt19937_64& random) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random() % i]);
}

}  // namespace

absl::StatusOr<Shard> Shard::Parse(std::string_view text) {
  Shard shard;
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos || !absl::SimpleAtoi(text.substr(0, slash), &shard.index) ||
      !absl::SimpleAtoi(text.substr(slash + 1), &shard.count)) {
    return Invalid("a shard is written I/N, as in 0/4, not ", Quote(text));
  }
  RETURN_IF_ERROR(shard.Verify());
  return shard;
}

absl::Status Shard::Verify() const {
  if (index >= 0 && index < count) return absl::OkStatus();
  return Invalid("there is no shard ", index, "/", count, ": N shards are numbered 0 to N-1");
}

BatchOrder::BatchOrder(int64_t num_samples, const SamplerOptions& options, int64_t epoch)
    : batch_size_(std::min(options.batch_size, num_samples + 1)),
      epoch_seed_(Mix(options.seed, epoch)),
      indices_(num_samples) {
  std::iota(indices_.begin(), indices_.end(), 0);
  std::mt19937_64 random(epoch_seed_);
  if (options.shuffle) Shuffle(indices_, random);
  // Before sorting, or it would always be the longest samples that are dropped.
  if (options.drop_last) indices_.resize(num_samples - num_samples % batch_size_);
  const int64_t kept = std::ssize(indices_);
  const int64_t run = options.shuffle ? kBatchesPerRun * batch_size_ : kept;
  for (int64_t start = 0; options.by_length && start < kept; start += run) {
    std::ranges::stable_sort(std::span(indices_).subspan(start, std::min(run, kept - start)), {},
                             [&](int64_t index) { return options.lengths[index]; });
  }
  starts_.resize((kept + batch_size_ - 1) / batch_size_);
  for (int64_t i = 0; i < size(); ++i) starts_[i] = i * batch_size_;
  if (options.shuffle && options.by_length) Shuffle(starts_, random);
  int64_t taken = 0;
  for (int64_t i = 0; i < size(); ++i) {
    if (i % options.shard.count == options.shard.index) starts_[taken++] = starts_[i];
  }
  starts_.resize(taken);
}

int64_t BatchOrder::num_samples() const {
  int64_t count = 0;
  for (int64_t i = 0; i < size(); ++i) count += std::ssize((*this)[i]);
  return count;
}

std::span<const int64_t> BatchOrder::operator[](int64_t batch) const {
  const int64_t start = starts_[batch];
  return std::span(indices_).subspan(start, std::min(batch_size_, std::ssize(indices_) - start));
}

uint64_t BatchOrder::SeedOf(int64_t batch) const { return Mix(epoch_seed_, (*this)[batch][0]); }

}  // namespace onnx_opt
