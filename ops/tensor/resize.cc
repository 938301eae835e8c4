// Resize and Upsample. Interpolation is separable, so it runs as one pass per axis.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/grid_taps.h"
#include "onnx_opt/ops/tensor/resize_plan.h"
#include "onnx_opt/ops/tensor/working_type.h"

namespace onnx_opt {
namespace {

using Mode = ResizeOptions::Mode;
using Rounding = ResizeOptions::Rounding;
using Transform = ResizeOptions::Transform;

// Where an output index lies in the input; nullopt if it takes the extrapolation value. Near a tie
// the precision decides between two elements, so for floats it is that of other runtimes.
template <typename T>
std::optional<T> SourcePosition(Transform transform, const ResizeAxis& axis, int64_t index) {
  const T x = index, scale = axis.scale, last = axis.from - 1, extent = axis.extent, half = 0.5;
  switch (transform) {
    case Transform::kHalfPixel:
      return (x + half) / scale - half;
    case Transform::kHalfPixelSymmetric: {
      const T size = axis.from;
      return size / 2 * (1 - axis.to / (scale * size)) + (x + half) / scale - half;
    }
    case Transform::kPytorchHalfPixel:
      return axis.to > 1 ? (x + half) / scale - half : 0;
    case Transform::kAlignCorners:
      return axis.to > 1 ? x * last / (extent - 1) : 0;
    case Transform::kAsymmetric:
      return x / scale;
    case Transform::kTfHalfPixelForNn:
      return (x + half) / scale;
    case Transform::kTfCropAndResize:
      break;
  }
  const T begin = axis.roi_begin, end = axis.roi_end;
  const T position = axis.to > 1 ? begin * last + x * (end - begin) * last / (axis.to - 1)
                                 : half * (begin + end) * last;
  return position >= 0 && position <= last ? std::optional(position) : std::nullopt;
}

float Round(Rounding rounding, float position, bool shrinks) {
  const float below = std::floor(position), above = std::ceil(position);
  switch (rounding) {
    case Rounding::kPreferFloor:
      return position - below > 0.5f ? above : below;
    case Rounding::kPreferCeil:
      return position - below < 0.5f ? below : above;
    case Rounding::kFloor:
      return below;
    case Rounding::kCeil:
      return above;
    case Rounding::kOutwards:
      break;
  }
  return shrinks ? above : below;
}

// Copies with one map per resized axis, and the extrapolation value for kOutside.
absl::Status Remap(const ResizeOptions& options, std::span<const ResizeAxis> axes, const Tensor& x,
                   Tensor& y, absl::FunctionRef<int64_t(const ResizeAxis&, int64_t)> source_of) {
  std::vector<IndexMap> maps(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].is_identity()) continue;
    Ints& sources = maps[i].emplace(axes[i].to);
    for (int64_t index = 0; index < axes[i].to; ++index) sources[index] = source_of(axes[i], index);
  }
  std::optional<Tensor> fill;
  if (options.extrapolation != 0) {
    ASSIGN_OR_RETURN(fill, Convert(Tensor::Scalar(options.extrapolation), y.dtype()));
  }
  CopyIndexed(x, maps, y, fill ? &*fill : nullptr);
  return absl::OkStatus();
}

// For each output index, `width` input indices and their weights.
template <typename T>
struct Filter {
  int64_t width;
  Ints indices;
  std::vector<T> weights;
};

template <typename T>
Filter<T> MakeFilter(const ResizeOptions& options, const ResizeAxis& axis) {
  // Antialiasing stretches the kernel over all the input that an output element stands for.
  const double stretch = options.antialias ? std::min(axis.scale, 1.0) : 1.0;
  const auto reach =
      static_cast<int64_t>(std::ceil((options.mode == Mode::kCubic ? 2 : 1) / stretch));
  Filter<T> filter{2 * reach, {}, {}};
  std::vector<double> weights(filter.width);
  for (int64_t index = 0; index < axis.to; ++index) {
    const double position = SourcePosition<T>(options.transform, axis, index).value_or(0);
    const int64_t first = static_cast<int64_t>(std::floor(position)) - reach + 1;
    for (int64_t tap = first; tap < first + filter.width; ++tap) {
      const double distance = std::abs(tap - position) * stretch;
      const int64_t inside = ClampedIndex(tap, axis.from);
      weights[tap - first] = options.exclude_outside && tap != inside ? 0
                             : options.mode == Mode::kCubic ? CubicWeight(distance, options.cubic_a)
                                                            : std::max(1 - distance, 0.0);
      filter.indices.push_back(inside);
    }
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights) filter.weights.push_back(sum == 0 ? 0 : weight / sum);
  }
  return filter;
}

// Along the last axis. A constant kWidth lets the compiler unroll.
template <int kWidth, typename T>
void FilterLine(const Filter<T>& filter, const T* x, T* __restrict y, int64_t length) {
  const int64_t width = kWidth > 0 ? kWidth : filter.width;
  const int64_t* indices = filter.indices.data();
  const T* weights = filter.weights.data();
  for (int64_t i = 0; i < length; ++i, indices += width, weights += width) {
    T sum = weights[0] * x[indices[0]];
    for (int64_t tap = 1; tap < width; ++tap) sum += weights[tap] * x[indices[tap]];
    y[i] = sum;
  }
}

// Along another axis: one output row is a blend of whole input rows, taken in pairs.
template <typename T>
void BlendRows(const Filter<T>& filter, int64_t row, const T* x, T* __restrict y, int64_t length) {
  for (int64_t first = row * filter.width, tap = first; tap < first + filter.width; tap += 2) {
    const T *a = x + filter.indices[tap] * length, *b = x + filter.indices[tap + 1] * length;
    const T u = filter.weights[tap], v = filter.weights[tap + 1];
    if (tap == first) {
      for (int64_t i = 0; i < length; ++i) y[i] = u * a[i] + v * b[i];
    } else {
      for (int64_t i = 0; i < length; ++i) y[i] += u * a[i] + v * b[i];
    }
  }
}

template <typename T>
void FilterAxis(const Filter<T>& filter, int axis, const Tensor& x, Tensor& y) {
  const AroundAxis around(y.dims(), axis);
  const int64_t from = x.dim(axis), to = around.size, inner = around.inner;
  const T* in = x.data<T>();
  T* out = y.mutable_data<T>();
  if (inner == 1) {
    const auto filter_line = filter.width == 2 ? FilterLine<2, T> : FilterLine<0, T>;
    ParallelFor(around.outer, GrainFor(to * filter.width), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) filter_line(filter, in + i * from, out + i * to, to);
    });
    return;
  }
  ParallelFor(around.outer * to, GrainFor(inner * filter.width), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      BlendRows(filter, i % to, in + i / to * from * inner, out + i * inner, inner);
    }
  });
}

// The last axis is the dearest to filter, so it gets its turn while the tensor is smallest.
std::vector<int> PassOrder(std::span<const ResizeAxis> axes) {
  std::vector<int> order;
  const int rank = static_cast<int>(axes.size());
  for (int i = 0; i < rank; ++i) {
    if (axes[i].to < axes[i].from) order.push_back(i);
  }
  for (int i = rank - 1; i >= 0; --i) {
    if (axes[i].to >= axes[i].from && !axes[i].is_identity()) order.push_back(i);
  }
  return order;
}

template <typename T>
absl::Status Interpolate(const ResizeOptions& options, std::span<const ResizeAxis> axes, Tensor x,
                         Tensor& y) {
  const bool extrapolates = options.transform == Transform::kTfCropAndResize;
  const std::vector<int> order = PassOrder(axes);
  for (const int axis : order) {
    Ints dims = x.dims();
    dims[axis] = axes[axis].to;
    const bool is_final = axis == order.back() && !extrapolates;
    ASSIGN_OR_RETURN(Tensor result, is_final ? y : Tensor::Allocate(y.dtype(), std::move(dims)));
    FilterAxis(MakeFilter<T>(options, axes[axis]), axis, x, result);
    x = std::move(result);
  }
  if (!extrapolates) return absl::OkStatus();
  return Remap(options, axes, x, y, [&](const ResizeAxis& axis, int64_t index) {
    return SourcePosition<T>(options.transform, axis, index) ? index : kOutside;
  });
}

absl::Status RunResize(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(const ResizeOptions options, ResizeOptionsOf(c));
  if (y.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<ResizeAxis> axes, ResizeAxesOf(c));
  if (options.mode == Mode::kNearest || std::ranges::all_of(axes, &ResizeAxis::is_identity)) {
    return Remap(options, axes, x, y, [&](const ResizeAxis& axis, int64_t index) {
      const std::optional<float> position = SourcePosition<float>(options.transform, axis, index);
      if (!position) return kOutside;
      return ClampedIndex<int64_t>(Round(options.rounding, *position, axis.scale < 1), axis.from);
    });
  }
  if (!IsFloat(x.dtype()) && !IsInteger(x.dtype())) return WrongDType(x.dtype());
  const DType working = RealWorkingType(x.dtype());
  ASSIGN_OR_RETURN(const Tensor wide, Convert(x, working));
  return ComputeAs(working, y, [&](Tensor& result) {
    if (working == DType::kFloat) return Interpolate<float>(options, axes, wide, result);
    RETURN_IF_ERROR(Interpolate<double>(options, axes, wide, result));
    if (IsInteger(y.dtype())) {
      for (double& value : std::span(result.mutable_data<double>(), result.size())) {
        value = std::nearbyint(value);
      }
    }
    return absl::OkStatus();
  });
}

constexpr OpDef kOps[] = {
    {.name = "Resize", .since = 10, .required = 2, .infer = InferResize, .run = RunResize},
    {.name = "Resize", .since = 11, .max_inputs = 4, .infer = InferResize, .run = RunResize},
    {.name = "Upsample", .infer = InferResize, .run = RunResize},
    {.name = "Upsample", .since = 9, .required = 2, .infer = InferResize, .run = RunResize},
};

}  // namespace

std::span<const OpDef> ResizeOps() { return kOps; }

}  // namespace onnx_opt
