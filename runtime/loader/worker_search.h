#pragma once

#include <cstdint>

namespace onnx_opt {

// Looks for the fewest workers at which the consumer gets the most samples a second. It tries a
// neighbouring count, moves there if that is better, and tries ever more rarely while none is.
class WorkerSearch {
 public:
  WorkerSearch(int start, int most, int prefetch)
      : most_(most), prefetch_(prefetch), best_(start), current_(start) {}

  // The count to use now.
  int workers() const { return current_; }
  // The consumer has got a batch, this long after the one before.
  void Record(int64_t samples, double seconds);

 private:
  void Conclude(double rate);
  void Reject();
  void MoveTo(int workers);

  const int most_;
  const int prefetch_;
  int best_;
  int current_;
  double best_rate_ = 0;
  bool goes_up_ = true;
  int rejections_ = 0;
  int windows_to_rest_ = 0;
  // Batches that were prefetched under the previous count.
  int64_t batches_to_ignore_ = 0;
  // The measurement under way.
  int64_t batches_ = 0;
  int64_t samples_ = 0;
  double seconds_ = 0;
};

}  // namespace onnx_opt
