// Reads, pads and stacks samples on a pool of threads, ahead of their use.
#pragma once

#include "onnx_opt/runtime/loader/options.h"
#include "onnx_opt/runtime/loader/source.h"

namespace onnx_opt {

// For one thread at a time. The batches and errors that it gives depend on the options and the
// epoch, but never on the workers. Waiting ends with the error of CheckInterrupt().
class DataLoader {
 public:
  // It begins epoch 0.
  static absl::StatusOr<DataLoader> Create(std::shared_ptr<const SampleSource> source,
                                           LoaderOptions options = {});
  DataLoader(DataLoader&&) noexcept;
  DataLoader& operator=(DataLoader&&) noexcept;
  ~DataLoader();

  // Abandons what is left of the current epoch. The workers and the cache stay.
  void Start(int64_t epoch);
  // Nullopt at the end of the epoch. After the error of a bad sample the next batch follows, but
  // that of a dead worker lasts.
  absl::StatusOr<std::optional<Batch>> Next();

  // Of the current epoch, with the bad samples.
  int64_t num_batches() const;
  int64_t num_samples() const;

  // At any time. It takes kAutoWorkers too.
  absl::Status SetWorkers(int count);
  int workers() const;

 private:
  struct State;

  explicit DataLoader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// "the batch of 'a.npz' and 31 more", for messages.
std::string DescribeBatch(const SampleSource& source, std::span<const int64_t> indices);

}  // namespace onnx_opt
