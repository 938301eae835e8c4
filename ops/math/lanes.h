// The loop of reductions and of other operators that work along axes.
#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// Some lanes that lie one after the other, as do their results.
struct LaneBatch {
  const void* elements;
  void* results;
  int64_t count;
  // Of one lane.
  int64_t size;
  int64_t num_results;
};

// A lane is the elements of `x` that differ only along the sorted `axes`. Visits them all, in
// parallel, with the elements made consecutive. `y` is not empty, and has either the dims of `x` or
// one element for each lane.
absl::Status ForEachLaneBatch(const Tensor& x, std::span<const int64_t> axes, Tensor& y,
                              absl::FunctionRef<void(LaneBatch)> visit);

// The same with visit(std::span<const X> lane, Y* results).
template <typename X, typename Y = X, typename Visitor>
absl::Status ForEachLane(const Tensor& x, const Ints& axes, Tensor& y, Visitor visit) {
  return ForEachLaneBatch(x, axes, y, [&](LaneBatch batch) {
    for (int64_t i = 0; i < batch.count; ++i) {
      visit(std::span(static_cast<const X*>(batch.elements) + i * batch.size, batch.size),
            static_cast<Y*>(batch.results) + i * batch.num_results);
    }
  });
}

// Lanes that lie side by side, and so can be walked together without moving them. Element i of
// lane j is at first + i * stride + j.
struct Columns {
  static constexpr int64_t kMaxCount = 1024;

  int64_t first;
  int64_t stride;
  int64_t size;
  int64_t count;
  // The number of the first of them among all lanes.
  int64_t index;
};

// Visits all lanes in parallel. Returns false, having done nothing, unless many lie side by side.
bool ForEachColumns(const Tensor& x, std::span<const int64_t> axes,
                    absl::FunctionRef<void(Columns)> visit);

// begin, begin + 1, ..., end - 1.
Ints AxisRange(int begin, int end);

}  // namespace onnx_opt
