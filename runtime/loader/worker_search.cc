#include "onnx_opt/runtime/loader/worker_search.h"

#include <algorithm>
#include <utility>

namespace onnx_opt {
namespace {

constexpr double kWindowSeconds = 0.1;
// Workers tend to finish together, so a window needs several batches of each.
constexpr int kWindowBatchesPerWorker = 8;
// More workers must earn their keep, and fewer need only keep up.
constexpr double kGainToGrow = 1.05;
constexpr double kGainToShrink = 0.99;
constexpr int kMaxRestLog2 = 6;

}  // namespace

void WorkerSearch::Record(int64_t samples, double seconds) {
  if (batches_to_ignore_ > 0) {
    --batches_to_ignore_;
    return;
  }
  ++batches_;
  samples_ += samples;
  seconds_ += seconds;
  if (seconds_ < kWindowSeconds || batches_ < kWindowBatchesPerWorker * current_) return;
  batches_ = 0;
  Conclude(static_cast<double>(std::exchange(samples_, 0)) / std::exchange(seconds_, 0));
}

void WorkerSearch::Conclude(double rate) {
  if (current_ != best_) {
    if (rate < best_rate_ * (goes_up_ ? kGainToGrow : kGainToShrink)) return Reject();
    best_ = current_;
    rejections_ = 0;
  }
  best_rate_ = rate;
  if (windows_to_rest_ > 0) {
    --windows_to_rest_;
    return;
  }
  const int neighbour = goes_up_ ? std::min(most_, best_ + std::max(1, best_ / 2))
                                 : std::max(1, best_ - std::max(1, best_ / 3));
  neighbour == best_ ? Reject() : MoveTo(neighbour);
}

void WorkerSearch::Reject() {
  goes_up_ = !goes_up_;
  rejections_ = std::min(rejections_ + 1, kMaxRestLog2);
  windows_to_rest_ = rejections_ < 2 ? 0 : 1 << rejections_;
  if (current_ != best_) MoveTo(best_);
}

void WorkerSearch::MoveTo(int workers) {
  batches_to_ignore_ = int64_t{prefetch_} * std::max(workers, current_);
  current_ = workers;
}

}  // namespace onnx_opt
