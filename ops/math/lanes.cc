#include "onnx_opt/ops/math/lanes.h"

#include <algorithm>
#include <numeric>

#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/copy.h"

namespace onnx_opt {

absl::Status ForEachLaneBatch(const Tensor& x, std::span<const int64_t> axes, Tensor& y,
                              absl::FunctionRef<void(LaneBatch)> visit) {
  // The view of `x` in which `axes` come last.
  const Ints strides = x.strides();
  Ints dims;
  Layout layout;
  int64_t lanes = 1;
  int64_t size = 1;
  for (const bool in_lane : {false, true}) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.dim(axis) == 1 || std::ranges::binary_search(axes, axis) != in_lane) continue;
      dims.push_back(x.dim(axis));
      layout.strides.push_back(strides[axis]);
      (in_lane ? size : lanes) *= x.dim(axis);
    }
  }
  const bool moves_input = x.size() > 0 && !std::ranges::is_sorted(layout.strides, std::greater());
  const bool moves_output = moves_input && y.size() != lanes;

  Tensor input = x;
  Tensor output = y;
  if (moves_input) {
    ASSIGN_OR_RETURN(input, Tensor::Allocate(x.dtype(), dims));
    CopyStrided(dims, x, layout, input, DenseLayout(dims));
  }
  if (moves_output) {
    ASSIGN_OR_RETURN(output, Tensor::Allocate(y.dtype(), dims));
  }
  const int64_t input_bytes = input.bytes_in_memory() / lanes;
  const int64_t output_bytes = output.bytes_in_memory() / lanes;
  // A short lane costs as much as a few vectors.
  ParallelFor(lanes, GrainFor(2 * size + 64), [&](int64_t begin, int64_t end) {
    visit({input.data() + begin * input_bytes, output.mutable_data() + begin * output_bytes,
           end - begin, size, output.size() / lanes});
  });
  if (moves_output) CopyStrided(dims, output, DenseLayout(dims), y, layout);
  return absl::OkStatus();
}

bool ForEachColumns(const Tensor& x, std::span<const int64_t> axes,
                    absl::FunctionRef<void(Columns)> visit) {
  constexpr int64_t kMinCount = 8;
  if (x.size() == 0 || axes.empty() || axes.back() - axes.front() >= std::ssize(axes)) return false;
  const int64_t outer = AroundAxis(x.dims(), axes.front()).outer;
  const int64_t inner = AroundAxis(x.dims(), axes.back()).inner;
  if (inner < kMinCount) return false;
  const int64_t size = x.size() / outer / inner;
  const int64_t bands = (inner - 1) / Columns::kMaxCount + 1;
  ParallelFor(outer * bands, GrainFor(size * inner / bands), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t block = i / bands, column = i % bands * Columns::kMaxCount;
      visit({.first = block * size * inner + column,
             .stride = inner,
             .size = size,
             .count = std::min(inner - column, Columns::kMaxCount),
             .index = block * inner + column});
    }
  });
  return true;
}

Ints AxisRange(int begin, int end) {
  Ints axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

}  // namespace onnx_opt
