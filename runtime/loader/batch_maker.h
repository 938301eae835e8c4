// What a worker does with the indices of a batch. Only the loader's own sources need this.
#pragma once

#include "onnx_opt/runtime/buffer_pool.h"
#include "onnx_opt/runtime/loader/cache.h"
#include "onnx_opt/runtime/loader/options.h"
#include "onnx_opt/runtime/loader/source.h"

namespace onnx_opt {

struct Outcome {
  // Of the good samples, which may be none.
  absl::StatusOr<Batch> batch = Batch();
  // By index, in the order of the batch.
  std::vector<std::pair<int64_t, absl::Status>> bad;
  // From Measure().
  Ints lengths;
};

// For any number of threads, each with its reader. An error means that the reader has failed.
class BatchMaker {
 public:
  explicit BatchMaker(const LoaderOptions& options);

  absl::StatusOr<Outcome> Make(SampleReader& reader, std::span<const int64_t> indices,
                               uint64_t seed);
  // Counts the elements of each sample. A bad one has none, and is reported when its turn comes.
  absl::StatusOr<Outcome> Measure(SampleReader& reader, std::span<const int64_t> indices,
                                  uint64_t seed);

 private:
  absl::StatusOr<Samples> Read(SampleReader& reader, std::span<const int64_t> indices,
                               uint64_t seed);
  absl::StatusOr<Batch> Finish(Batch batch) const;

  const LoaderOptions& options_;
  SampleCache cache_;
  const std::shared_ptr<BufferPool> buffers_;
};

}  // namespace onnx_opt
