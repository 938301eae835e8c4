// Pools over windows and over whole channels, and MaxUnpool.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/lanes.h"
#include "onnx_opt/ops/nn/families.h"
#include "onnx_opt/ops/nn/window_grid.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/indexing.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

absl::Status InferPool(InferContext& c) {
  const Type& x = c.input(0);
  ASSIGN_OR_RETURN(const Window window, WindowOf(c.node()));
  ASSIGN_OR_RETURN(const Shape shape, WindowedShape(window, x, x.rank() > 1 ? x.dim(1) : Dim()));
  if (c.node().Is("MaxPool")) RETURN_IF_ERROR(c.SetOutput(1, DType::kInt64, shape));
  return c.SetOutput(0, x.dtype, shape);
}

struct Pool {
  static absl::StatusOr<Pool> Of(KernelContext& c) {
    const Ints& input = c.input(0).dims();
    ASSIGN_OR_RETURN(Window window, WindowOf(c.node()));
    window = ResolvePads(std::move(window), input);
    ASSIGN_OR_RETURN(WindowGrid grid, WindowGrid::Make(window, input, c.output(0).dims()));
    return Pool{std::move(window), std::move(grid), input[0] * input[1]};
  }

  template <typename T>
  void Sum(const T* x, T* y) const {
    const std::vector<T> ones(grid.taps.size(), 1);
    grid.ForEachChannel<T>(x, 0, y, channels, 1, [&](int64_t, const T* unfolded, T* sums) {
      SimdRows<T>().weigh_taps(unfolded, grid.taps, ones.data(), 0, sums, grid.span);
    });
  }

  Window window;
  WindowGrid grid;
  int64_t channels;
};

int64_t ToColumnMajor(int64_t index, std::span<const int64_t> dims) {
  int64_t result = 0;
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) {
    result = result * dims[axis] + index % dims[axis];
  }
  return result;
}

// The first place in each window that holds its maximum; -1 if the window has only padding.
template <typename T>
void FindMaxima(KernelContext& c, const Pool& pool) {
  const WindowGrid& grid = pool.grid;
  Ints sources(grid.unfolded_size, -1);
  for (const Run& run : grid.input_runs) {
    for (int64_t i = 0; i < run.size; ++i)
      sources[run.dense + i] = run.spaced + i * grid.input_step;
  }
  const bool column_major = c.node().GetInt("storage_order", 0) != 0;
  const auto dims = std::span(c.input(0).dims()).subspan(2);
  const T* maximum = c.output(0).data<T>();
  int64_t* index = c.output(1).mutable_data<int64_t>();
  for (int64_t channel = 0; channel < pool.channels; ++channel) {
    const T* x = c.input(0).data<T>() + channel * grid.input_size;
    const auto find = [&](int64_t position) -> int64_t {
      for (const int64_t tap : grid.taps) {
        const int64_t source = sources[tap + position];
        if (source < 0 || x[source] < *maximum) continue;
        if (std::isnan(*maximum) && !std::isnan(x[source])) continue;
        return channel * grid.input_size + (column_major ? ToColumnMajor(source, dims) : source);
      }
      return -1;
    };
    for (const Run& run : grid.output_runs) {
      for (int64_t i = 0; i < run.size; ++i, ++maximum) *index++ = find(run.spaced + i);
    }
  }
}

template <typename T>
absl::Status MaxPool(KernelContext& c) {
  ASSIGN_OR_RETURN(const Pool pool, Pool::Of(c));
  const WindowGrid& grid = pool.grid;
  const DType given = c.output_type(0).dtype;
  const T lowest = IsFloat(given) ? -INFINITY : given == DType::kInt8 ? INT8_MIN : 0;
  grid.ForEachChannel<T>(c.input(0).data<T>(), lowest, c.output(0).mutable_data<T>(), pool.channels,
                         1, [&](int64_t, const T* unfolded, T* maxima) {
                           SimdRows<T>().max_taps(unfolded, grid.taps, maxima, grid.span);
                         });
  if (c.has_output(1)) FindMaxima<T>(c, pool);
  return absl::OkStatus();
}

absl::Status RunMaxPool(KernelContext& c) {
  const DType given = c.input(0).dtype();
  if (given != DType::kInt8 && given != DType::kUint8) {
    return RunOnFloats(c, MaxPool<float>, MaxPool<double>);
  }
  return RunConverted(
      c, [&](DType dtype) { return dtype == given ? DType::kFloat : dtype; }, MaxPool<float>);
}

// For each window, the number of taps that count towards its average.
template <typename T>
std::vector<T> CountTaps(KernelContext& c, const Window& window) {
  const bool counts_pads = c.node().GetInt("count_include_pad", 0) != 0;
  std::vector<T> counts = {1};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t begin = counts_pads ? 0 : window.pads[axis];
    const int64_t end = window.pads[axis] + c.input(0).dim(axis + 2) +
                        (counts_pads ? window.pads[window.rank() + axis] : 0);
    const int64_t dilation = window.dilations[axis];
    std::vector<T> extended;
    for (const T outer : counts) {
      for (int64_t i = 0; i < c.output(0).dim(axis + 2); ++i) {
        const auto taps_below = [&](int64_t limit) {
          const int64_t distance = limit - i * window.strides[axis];
          return std::clamp<int64_t>((distance + dilation - 1) / dilation, 0, window.kernel[axis]);
        };
        extended.push_back(outer * (taps_below(end) - taps_below(begin)));
      }
    }
    counts = std::move(extended);
  }
  return counts;
}

template <typename T>
absl::Status RunAveragePool(KernelContext& c) {
  ASSIGN_OR_RETURN(const Pool pool, Pool::Of(c));
  T* y = c.output(0).mutable_data<T>();
  pool.Sum(c.input(0).data<T>(), y);
  const std::vector<T> counts = CountTaps<T>(c, pool.window);
  for (int64_t channel = 0; channel < pool.channels; ++channel, y += counts.size()) {
    SimdRows<T>().divide(y, 1, counts.data(), 1, y, counts.size());
  }
  return absl::OkStatus();
}

// In opset 1 it is a float.
double NormOrder(const Node& node) { return node.GetFloat("p", node.GetInt("p", 2)); }

template <typename T>
absl::Status RunLpPool(KernelContext& c) {
  ASSIGN_OR_RETURN(const Pool pool, Pool::Of(c));
  const double p = NormOrder(c.node());
  std::vector<double> powers(c.input(0).size());
  std::ranges::transform(c.input(0).elements<T>(), powers.begin(),
                         [&](double x) { return std::pow(std::abs(x), p); });
  std::vector<double> sums(c.output(0).size());
  pool.Sum(powers.data(), sums.data());
  std::ranges::transform(sums, c.output(0).mutable_data<T>(),
                         [&](double sum) { return std::pow(sum, 1 / p); });
  return absl::OkStatus();
}

absl::Status InferGlobalPool(InferContext& c) {
  std::optional<Shape> shape = c.input(0).shape;
  RETURN_IF_ERROR(RequireMinRank(c, 0, 2));
  if (shape) std::fill(shape->begin() + 2, shape->end(), 1);
  return c.SetOutput(0, c.input(0).dtype, std::move(shape));
}

template <typename T>
absl::Status RunGlobalPool(KernelContext& c) {
  const auto pool = [&](auto reduce) {
    return ForEachLane<T>(c.input(0), AxisRange(2, c.input(0).rank()), c.output(0),
                          [&](std::span<const T> x, T* y) { *y = reduce(x.data(), x.size()); });
  };
  const RowKernels<T>& rows = SimdRows<T>();
  if (c.node().Is("GlobalMaxPool")) return pool(rows.largest);
  if (c.node().Is("GlobalAveragePool")) {
    return pool([&](const T* x, int64_t size) { return rows.sum(x, size) / size; });
  }
  return pool([p = NormOrder(c.node())](const T* x, int64_t size) {
    const auto add = [&](double sum, T v) { return sum + std::pow(std::abs(v), p); };
    return std::pow(std::accumulate(x, x + size, 0.0, add), 1 / p);
  });
}

// The smallest shape that pooling turns into `pooled`.
absl::StatusOr<Shape> UnpooledShape(const Node& node, const Type& pooled) {
  ASSIGN_OR_RETURN(const Window window, WindowOf(node));
  ASSIGN_OR_RETURN(Shape shape, ImageShape(pooled, window.rank()));
  for (int axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + window.kernel[axis] -
                      window.pads[axis] - window.pads[window.rank() + axis];
  }
  return shape;
}

absl::Status InferMaxUnpool(InferContext& c) {
  ASSIGN_OR_RETURN(Shape shape, UnpooledShape(c.node(), c.input(0)));
  if (c.has_input(2)) {
    const Shape given = c.contents(2).value_or(Shape(shape.size()));
    if (given.size() != shape.size()) return Invalid("output_shape has the wrong length");
    shape = given;
  }
  return c.SetOutput(0, c.input(0).dtype, std::move(shape));
}

// The indices count in the smallest shape, and output_shape pads that at the ends.
absl::Status RunMaxUnpool(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  std::optional<Ints> indices = c.ints(1);
  if (!indices || indices->size() != x.size()) return Invalid("needs one index for each element");
  ASSIGN_OR_RETURN(const Shape shape, UnpooledShape(c.node(), Datum(x).type()));
  const std::optional<Ints> dims = ToInts(shape);
  if (!dims || !std::ranges::equal(*dims, y.dims(), std::less_equal())) {
    return Invalid("output_shape is smaller than ", ToString(shape));
  }
  const bool is_padded = *dims != y.dims();
  ASSIGN_OR_RETURN(Tensor unpooled, is_padded ? Tensor::Allocate(x.dtype(), *dims) : y);
  for (const int64_t index : *indices) {
    if (index < 0 || index >= unpooled.size()) return Invalid("index ", index, " is out of range");
  }
  Fill(unpooled);
  ScatterSlices(x, {*std::move(indices)}, unpooled);
  if (!is_padded) return absl::OkStatus();
  Fill(y);
  CopyStrided(*dims, unpooled, DenseLayout(*dims), y, DenseLayout(y.dims()));
  return absl::OkStatus();
}

constexpr Kernel kRunGlobalPool = OnFloats<RunGlobalPool<float>, RunGlobalPool<double>>;

constexpr OpDef kOps[] = {
    {.name = "MaxPool", .infer = InferPool, .run = RunMaxPool},
    {.name = "AveragePool",
     .infer = InferPool,
     .run = OnFloats<RunAveragePool<float>, RunAveragePool<double>>},
    {.name = "LpPool", .infer = InferPool, .run = OnFloats<RunLpPool<float>, RunLpPool<double>>},
    {.name = "GlobalMaxPool", .infer = InferGlobalPool, .run = kRunGlobalPool},
    {.name = "GlobalAveragePool", .infer = InferGlobalPool, .run = kRunGlobalPool},
    {.name = "GlobalLpPool", .infer = InferGlobalPool, .run = kRunGlobalPool},
    {.name = "MaxUnpool",
     .since = 9,
     .required = 2,
     .max_inputs = 3,
     .infer = InferMaxUnpool,
     .run = UnlessEmpty<RunMaxUnpool>},
};

}  // namespace

std::span<const OpDef> PoolOps() { return kOps; }

}  // namespace onnx_opt
