// The loop of convolutions and pools, for any number of axes.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/nn/window.h"

namespace onnx_opt {

template <typename T>
std::unique_ptr<T[]> Scratch(int64_t size) {
  return std::make_unique_for_overwrite<T[]>(size);
}

template <typename T>
void GatherRuns(const T* spaced, int64_t step, std::span<const Run> runs, T* dense) {
  if constexpr (std::is_floating_point_v<T>) {
    SimdRows<T>().gather_runs(spaced, step, runs, dense);
  } else {
    for (const Run run : runs) {
      if (step == 1) std::copy_n(spaced + run.spaced, run.size, dense + run.dense);
      for (int64_t i = 0; step > 1 && i < run.size; ++i) {
        dense[run.dense + i] = spaced[run.spaced + i * step];
      }
    }
  }
}

// Lays out a channel so that each tap of a window reads one stretch of memory: it is padded, and
// split into a grid for each remainder of the strides. Tap t of the window at grid position i is
// then unfolded[taps[t] + i]. Rows of the grid are a little longer than those of the output, and
// the results in between are dropped.
struct WindowGrid {
  // The dims are [N, C, ...], and the window's pads are resolved.
  static absl::StatusOr<WindowGrid> Make(const Window& window, std::span<const int64_t> input,
                                         std::span<const int64_t> output);

  // These two are for one channel. Unfold() leaves the padding as it is.
  template <typename T>
  void Unfold(const T* input, T* unfolded) const {
    GatherRuns(input, input_step, input_runs, unfolded);
  }
  template <typename T>
  void Crop(const T* results, T* output) const {
    GatherRuns(results, 1, output_runs, output);
  }

  // Calls compute(channel, unfolded, results) for the channels of the output, in parallel. Each
  // `fan_out` of them read one channel of the input. For float and double.
  template <typename T>
  void ForEachChannel(const T* input, T padding, T* output, int64_t channels, int64_t fan_out,
                      absl::FunctionRef<void(int64_t, const T*, T*)> compute) const;

  // Elements in a channel.
  int64_t input_size = 1;
  int64_t unfolded_size = 1;
  int64_t output_size = 1;
  // Grid positions from the first output to the last.
  int64_t span = 1;
  Ints taps;
  // Whether a channel of the input is already its own unfolded form.
  bool reads_in_place = true;

  int64_t input_step = 1;
  std::vector<Run> input_runs;   // Dense when unfolded.
  std::vector<Run> output_runs;  // Dense in the output.
};

}  // namespace onnx_opt
