#pragma once

#include "onnx_opt/ir/node.h"

namespace onnx_opt {

// Axis i of a Transpose node's output is axis result[i] of its input.
absl::StatusOr<Ints> PermutationOf(const Node& node, int rank);

// result[i] = items[permutation[i]].
template <typename T>
std::vector<T> Permute(const std::vector<T>& items, std::span<const int64_t> permutation) {
  std::vector<T> result;
  result.reserve(permutation.size());
  for (const int64_t axis : permutation) result.push_back(items[axis]);
  return result;
}

// Transposes a loaded tensor into one that has as many elements.
void TransposeInto(const Tensor& x, std::span<const int64_t> permutation, Tensor& y);

// Repeats a loaded tensor into one whose dims it broadcasts to.
void BroadcastInto(const Tensor& x, Tensor& y);

}  // namespace onnx_opt
