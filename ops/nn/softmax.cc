#include "onnx_opt/ops/nn/softmax.h"

#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/lanes.h"
#include "onnx_opt/ops/nn/families.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

template <typename T>
void HardmaxRow(const T* x, T* y, int64_t size) {
  const T* best = std::find(x, x + size, SimdRows<T>().largest(x, size));
  if (best == x + size) best = std::max_element(x, x + size);  // There is a NaN.
  std::fill_n(y, size, 0);
  y[best - x] = 1;
}

absl::Status InferSoftmax(InferContext& c) {
  if (c.input(0).shape) RETURN_IF_ERROR(SoftmaxAxes(c, c.input(0).rank()).status());
  return InferLikeInput(c);
}

template <typename T, void (*kRow)(const T*, T*, int64_t)>
absl::Status RunRows(KernelContext& c) {
  ASSIGN_OR_RETURN(const Ints axes, SoftmaxAxes(c, c.input(0).rank()));
  return ForEachLane<T>(c.input(0), axes, c.output(0),
                        [](std::span<const T> x, T* y) { kRow(x.data(), y, x.size()); });
}

constexpr OpDef kOps[] = {
    {.name = "Softmax",
     .infer = InferSoftmax,
     .run = OnFloats<RunRows<float, SoftmaxRow>, RunRows<double, SoftmaxRow>>},
    {.name = "LogSoftmax",
     .infer = InferSoftmax,
     .run = OnFloats<RunRows<float, LogSoftmaxRow>, RunRows<double, LogSoftmaxRow>>},
    {.name = "Hardmax",
     .infer = InferSoftmax,
     .run = OnFloats<RunRows<float, HardmaxRow>, RunRows<double, HardmaxRow>>},
};

}  // namespace

absl::StatusOr<Ints> SoftmaxAxes(const OpContext& c, int rank) {
  const bool flattens = c.opset() < 13;
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), flattens ? 1 : -1, rank));
  return AxisRange(axis, flattens ? rank : axis + 1);
}

std::span<const OpDef> SoftmaxOps() { return kOps; }

}  // namespace onnx_opt
