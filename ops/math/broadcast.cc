#include "onnx_opt/ops/math/broadcast.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/parallel.h"

namespace onnx_opt {
namespace {

constexpr int kMaxInputs = BroadcastRow::kMaxInputs;

struct Axis {
  int64_t size = 1;
  std::array<int64_t, kMaxInputs> strides = {};
  int64_t position = 0;
};

// Innermost first, with neighbours merged where all inputs allow it. Never empty.
using Axes = absl::InlinedVector<Axis, 6>;

Axes MergeAxes(std::span<const int64_t> output,
               std::initializer_list<std::span<const int64_t>> inputs) {
  Axes axes;
  std::array<int64_t, kMaxInputs> strides = {1, 1, 1};
  for (size_t back = 1; back <= output.size(); ++back) {
    Axis axis = {.size = output[output.size() - back]};
    if (axis.size == 1) continue;
    bool merges = !axes.empty();
    for (int i = 0; const std::span<const int64_t> dims : inputs) {
      if (back <= dims.size() && dims[dims.size() - back] != 1) {
        axis.strides[i] = strides[i];
        strides[i] *= axis.size;
      }
      merges = merges && axis.strides[i] == axes.back().strides[i] * axes.back().size;
      ++i;
    }
    if (merges) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.emplace_back();
  return axes;
}

// Moves `count` elements ahead.
void Advance(Axes& axes, BroadcastRow& row, int64_t count) {
  row.begin += count;
  for (Axis& axis : axes) {
    if (count == 0) return;
    const int64_t before = axis.position;
    axis.position += count;
    count = axis.position <= axis.size ? axis.position == axis.size : axis.position / axis.size;
    axis.position -= count * axis.size;
    for (int i = 0; i < kMaxInputs; ++i)
      row.offsets[i] += (axis.position - before) * axis.strides[i];
  }
}

}  // namespace

void ForEachBroadcastRow(std::span<const int64_t> output,
                         std::initializer_list<std::span<const int64_t>> inputs,
                         absl::FunctionRef<void(const BroadcastRow&)> visit) {
  const int64_t size = SizeOf(output);
  if (size == 0) return;
  const Axes start = MergeAxes(output, inputs);
  ParallelFor(size, kElementsPerTask, [&](int64_t begin, int64_t end) {
    Axes axes = start;
    BroadcastRow row = {.steps = axes[0].strides};
    for (Advance(axes, row, begin); row.begin < end; Advance(axes, row, row.size)) {
      row.size = std::min(axes[0].size - axes[0].position, end - row.begin);
      visit(row);
    }
  });
}

Ints BroadcastOffsets(std::span<const int64_t> output, std::span<const int64_t> input) {
  Ints offsets(SizeOf(output));
  ForEachBroadcastRow(output, {input}, [&](const BroadcastRow& row) {
    for (int64_t i = 0; i < row.size; ++i) offsets[row.begin + i] = row.at(0, i);
  });
  return offsets;
}

absl::Status RequireBroadcast(std::span<const int64_t> input, std::span<const int64_t> output) {
  const auto fits = [](int64_t from, int64_t to) { return from == to || from == 1; };
  if (input.size() <= output.size() &&
      std::equal(input.rbegin(), input.rend(), output.rbegin(), fits)) {
    return absl::OkStatus();
  }
  return Invalid("shape ", ToString(input), " does not broadcast to ", ToString(output));
}

}  // namespace onnx_opt
