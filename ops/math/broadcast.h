// The loop over tensors that are broadcast against each other.
#pragma once

#include <array>

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// Consecutive elements of the output, along which each input either advances or stands still.
struct BroadcastRow {
  static constexpr int kMaxInputs = 3;

  int64_t begin = 0;
  int64_t size = 0;
  std::array<int64_t, kMaxInputs> offsets = {};
  std::array<int64_t, kMaxInputs> steps = {};  // 1 or 0.

  // Where an input holds the row's element `i`.
  int64_t at(int input, int64_t i) const { return offsets[input] + i * steps[input]; }
};

// Covers an output with rows, in parallel. The inputs' dims must broadcast to the output's.
void ForEachBroadcastRow(std::span<const int64_t> output,
                         std::initializer_list<std::span<const int64_t>> inputs,
                         absl::FunctionRef<void(const BroadcastRow&)> visit);

// For each element of the output, the input's element that is broadcast to it.
Ints BroadcastOffsets(std::span<const int64_t> output, std::span<const int64_t> input);

// Fails unless `input` broadcasts to `output` without widening it.
absl::Status RequireBroadcast(std::span<const int64_t> input, std::span<const int64_t> output);

}  // namespace onnx_opt
