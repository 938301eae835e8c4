#include "onnx_opt/ops/nn/window_grid.h"

#include <algorithm>
#include <numeric>

#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/copy.h"

namespace onnx_opt {
namespace {

// Absurd pads and dilations are refused before they exhaust memory.
constexpr double kSpareElements = 1 << 26;
constexpr double kMaxGrowth = 64;

// Along one axis, element q of the grid for remainder r is input[q * stride + r - pad].
struct GridAxis {
  int64_t stride;
  int64_t length;
  int64_t remainders;  // Those of the first so many taps; later taps repeat them.
};

// Every combination of an outer and an inner run.
std::vector<Run> Nest(const std::vector<Run>& outer, const std::vector<Run>& inner) {
  std::vector<Run> runs;
  runs.reserve(outer.size() * inner.size());
  for (const Run& a : outer) {
    for (const Run& b : inner) runs.push_back({a.dense + b.dense, a.spaced + b.spaced, b.size});
  }
  return runs;
}

// Appends a run along an axis: whole if the axis is the last, else as its single elements.
void Append(std::vector<Run>& runs, Run run, bool is_last, int64_t dense_step,
            int64_t spaced_step) {
  if (is_last && run.size > 0) return runs.push_back(run);
  for (int64_t i = 0; i < run.size; ++i) {
    runs.push_back({run.dense + i * dense_step, run.spaced + i * spaced_step, 1});
  }
}

}  // namespace

absl::StatusOr<WindowGrid> WindowGrid::Make(const Window& window, std::span<const int64_t> input,
                                            std::span<const int64_t> output) {
  input = input.subspan(2);
  output = output.subspan(2);
  WindowGrid grid = {.input_size = SizeOf(input), .output_size = SizeOf(output)};
  std::vector<GridAxis> axes;
  Ints dims;
  double unfolded_size = 1;
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t stride = output[i] > 1 ? window.strides[i] : 1;
    const int64_t period = stride / std::gcd(stride, window.dilations[i]);
    const GridAxis axis = {stride, output[i] + (window.Extent(i) - 1) / stride,
                           std::min(period, window.kernel[i])};
    axes.push_back(axis);
    unfolded_size *= 1.0 * axis.length * axis.remainders;
    grid.reads_in_place &= stride == 1 && window.pads[i] == 0 && axis.length == input[i];
    dims.insert(dims.begin() + i, axis.remainders);
    dims.push_back(axis.length);
  }
  if (unfolded_size > kSpareElements + kMaxGrowth * (grid.input_size + grid.output_size)) {
    return Unsupported("the padding is too large");
  }
  grid.unfolded_size = SizeOf(dims);
  grid.input_step = axes.back().stride;

  const Ints unfolded_strides = DenseLayout(dims).strides;
  const Ints input_strides = DenseLayout(input).strides;
  const Ints output_strides = DenseLayout(output).strides;
  std::vector<Run> taps = grid.input_runs = grid.output_runs = {{0, 0, 1}};
  for (int i = 0; i < window.rank(); ++i) {
    const auto [stride, length, remainders] = axes[i];
    const int64_t remainder_step = unfolded_strides[i];
    const int64_t step = unfolded_strides[window.rank() + i];
    const bool is_last = i == window.rank() - 1;
    std::vector<Run> axis_taps, inputs, outputs;
    for (int64_t tap = 0; tap < window.kernel[i]; ++tap) {
      const int64_t offset = tap * window.dilations[i];
      axis_taps.push_back({tap % remainders * remainder_step + offset / stride * step});
      if (tap >= remainders) continue;
      const int64_t start = offset % stride - window.pads[i];
      const auto count_below = [&](int64_t index) {
        return std::clamp<int64_t>((index - start + stride - 1) / stride, 0, axes[i].length);
      };
      const int64_t first = count_below(0);
      const Run run = {tap * remainder_step + first * step,
                       (start + first * stride) * input_strides[i], count_below(input[i]) - first};
      Append(inputs, run, is_last, step, stride * input_strides[i]);
    }
    Append(outputs, {0, 0, output[i]}, is_last, output_strides[i], step);
    taps = Nest(taps, axis_taps);
    grid.input_runs = Nest(grid.input_runs, inputs);
    grid.output_runs = Nest(grid.output_runs, outputs);
    grid.span += (output[i] - 1) * step;
  }
  for (const Run& tap : taps) grid.taps.push_back(tap.dense);
  return grid;
}

template <typename T>
void WindowGrid::ForEachChannel(const T* input, T padding, T* output, int64_t channels,
                                int64_t fan_out,
                                absl::FunctionRef<void(int64_t, const T*, T*)> compute) const {
  ParallelFor(channels, GrainFor(span + unfolded_size), [&](int64_t begin, int64_t end) {
    std::vector<T> unfolded(reads_in_place ? 0 : unfolded_size, padding);
    const auto results = Scratch<T>(span);
    for (int64_t channel = begin; channel < end; ++channel) {
      const T* from = input + channel / fan_out * input_size;
      T* to = output + channel * output_size;
      if (!reads_in_place) Unfold(from, unfolded.data());
      compute(channel, reads_in_place ? from : unfolded.data(),
              span == output_size ? to : results.get());
      if (span != output_size) Crop(results.get(), to);
    }
  });
}

template void WindowGrid::ForEachChannel(
    const float*, float, float*, int64_t, int64_t,
    absl::FunctionRef<void(int64_t, const float*, float*)>) const;
template void WindowGrid::ForEachChannel(
    const double*, double, double*, int64_t, int64_t,
    absl::FunctionRef<void(int64_t, const double*, double*)>) const;

}  // namespace onnx_opt
