// The loop of reductions and of other operators that work along axes.
#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// A lane is the elements of `x` that differ only along the sorted `axes`. Calls visit(lane, size,
// results) for each, in parallel, with the elements made consecutive. `y` is not empty, and has
// either the dims of `x` or one element for each lane.
absl::Status ForEachRawLane(const Tensor& x, std::span<const int64_t> axes, Tensor& y,
                            absl::FunctionRef<void(const void*, int64_t, void*)> visit);

// The same with visit(std::span<const X> lane, Y* results).
template <typename X, typename Y = X, typename Visitor>
absl::Status ForEachLane(const Tensor& x, const Ints& axes, Tensor& y, Visitor visit) {
  return ForEachRawLane(x, axes, y, [&](const void* lane, int64_t size, void* results) {
    visit(std::span(static_cast<const X*>(lane), size), static_cast<Y*>(results));
  });
}

// begin, begin + 1, ..., end - 1.
Ints AxisRange(int begin, int end);

}  // namespace onnx_opt
