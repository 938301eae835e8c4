// Conv, ConvTranspose and CausalConvWithState.
#include "onnx_opt/ops/nn/conv.h"

#include <algorithm>

#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/gemm.h"
#include "onnx_opt/ops/nn/families.h"
#include "onnx_opt/ops/nn/window_grid.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// Checks the channels of input 0, the weights and the bias, and returns those of the output.
absl::StatusOr<Dim> OutputChannels(InferContext& c, int weights, int bias, bool transposed) {
  const int64_t groups = c.node().GetInt("group", 1);
  if (groups < 1) return Invalid("group must be positive");
  const auto dim = [&](int i, int axis) {
    return c.has_input(i) && c.input(i).rank() > axis ? c.input(i).dim(axis) : Dim();
  };
  const Dim whole = dim(weights, 0);
  const Dim grouped = dim(weights, 1) * groups;
  if (whole.is_constant() && whole.value() % groups != 0) {
    return Invalid(whole, " channels do not make ", groups, " groups");
  }
  RETURN_IF_ERROR(
      c.Unify(dim(0, 1), transposed ? whole : grouped, "channels of input and weights").status());
  RETURN_IF_ERROR(RequireRank(c, bias, 1));
  return c.Unify(transposed ? grouped : whole, dim(bias, 0), "channels of weights and bias");
}

// What can be said without the kernel's sizes.
std::optional<Shape> BatchAndChannels(const InferContext& c, int weights, const Dim& channels) {
  const int rank = std::max(c.input(0).rank(), c.input(weights).rank());
  if (rank < 2) return std::nullopt;
  Shape shape(rank);
  if (c.input(0).rank() > 0) shape[0] = c.input(0).dim(0);
  shape[1] = channels;
  return shape;
}

absl::Status InferConv(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  ASSIGN_OR_RETURN(std::optional<Shape> shape, ConvShape(c, 1, 2));
  return c.SetOutput(0, dtype, std::move(shape));
}

void ForEachInParallel(int64_t count, int64_t size, absl::FunctionRef<void(int64_t)> visit) {
  ParallelFor(count, GrainFor(size), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) visit(i);
  });
}

// A group's output is the product of its filters with a matrix that has a row for each channel and
// tap. On the grid those rows are stretches of the unfolded input, so the matrix is never built.
// Calls multiply(first filter, that matrix, results) for each group of each image.
template <typename X, typename Y, typename Multiply>
void ForEachGroup(const WindowGrid& grid, int64_t groups, const Tensor& x, X padding, Tensor& y,
                  Multiply multiply) {
  const int64_t channels = x.dim(1) / groups;
  const int64_t filters = y.dim(1) / groups;
  Ints rows;
  rows.reserve(channels * grid.taps.size());
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (const int64_t tap : grid.taps) rows.push_back(channel * grid.unfolded_size + tap);
  }
  ForEachProduct(y.dim(0) * groups, 1.0 * filters * rows.size() * grid.span, [&](int64_t task) {
    const X* input = x.data<X>() + task * channels * grid.input_size;
    Y* output = y.mutable_data<Y>() + task * filters * grid.output_size;

    const auto unfolded = Scratch<X>(grid.reads_in_place ? 0 : channels * grid.unfolded_size);
    ForEachInParallel(grid.reads_in_place ? 0 : channels, grid.unfolded_size, [&](int64_t i) {
      X* to = unfolded.get() + i * grid.unfolded_size;
      std::fill_n(to, grid.unfolded_size, padding);
      grid.Unfold(input + i * grid.input_size, to);
    });
    const bool crops = grid.span != grid.output_size;
    const auto results = Scratch<Y>(crops ? filters * grid.span : 0);
    const X* matrix = grid.reads_in_place ? input : unfolded.get();
    multiply(task % groups * filters, MatrixView<X>{.data = matrix, .row_offsets = rows.data()},
             crops ? results.get() : output);
    ForEachInParallel(crops ? filters : 0, grid.span, [&](int64_t i) {
      grid.Crop(results.get() + i * grid.span, output + i * grid.output_size);
    });
  });
}

template <typename T>
void Convolve(const WindowGrid& grid, int64_t groups, const Tensor& x, const T* weights,
              const T* bias, Tensor& y) {
  const int64_t channels = x.dim(1) / groups;
  const int64_t filters = y.dim(1) / groups;
  const int64_t depth = channels * std::ssize(grid.taps);
  if (channels == 1 && groups > 1) {
    return grid.ForEachChannel<T>(x.data<T>(), 0, y.mutable_data<T>(), y.dim(0) * y.dim(1), filters,
                                  [&](int64_t channel, const T* unfolded, T* results) {
                                    const int64_t filter = channel % y.dim(1);
                                    SimdRows<T>().weigh_taps(
                                        unfolded, grid.taps, weights + filter * depth,
                                        bias ? bias[filter] : 0, results, grid.span);
                                  });
  }
  ForEachGroup<T, T>(grid, groups, x, 0, y, [&](int64_t first, MatrixView<T> windows, T* results) {
    Gemm(MatrixProduct<T>{.m = filters,
                          .n = grid.span,
                          .k = depth,
                          .a = {weights + first * depth, depth},
                          .b = windows,
                          .c = results,
                          .row_bias = bias ? bias + first : nullptr});
  });
}

absl::Status RunConv(KernelContext& c) {
  ASSIGN_OR_RETURN(const Window window, WindowOf(c.node(), c.input(1).dims()));
  return ConvolveInto(window, c.input(0), c.input(1), c.constant(2), c.output(0));
}

// The size of a transposed convolution's output before the pads are cut off.
absl::StatusOr<Dim> UncroppedSize(const Node& node, const Window& window, int axis,
                                  const Dim& input) {
  const Ints extra = node.GetInts("output_padding", Ints(window.rank()));
  if (extra.size() != window.rank() || extra[axis] < 0) {
    return Invalid("output_padding ", ToString(extra), " is invalid");
  }
  return (input - 1) * window.strides[axis] + window.Extent(axis) + extra[axis];
}

absl::Status InferConvTranspose(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  ASSIGN_OR_RETURN(const std::optional<Window> window, WindowOf(c, 1));
  ASSIGN_OR_RETURN(const Dim channels, OutputChannels(c, 1, 2, true));
  if (!window) return c.SetOutput(0, dtype, BatchAndChannels(c, 1, channels));
  const int rank = window->rank();
  const Ints wanted = c.node().GetInts("output_shape");
  if (!wanted.empty() && wanted.size() != rank && wanted.size() != rank + 2) {
    return Invalid("output_shape ", ToString(wanted), " does not fit the kernel");
  }
  ASSIGN_OR_RETURN(Shape shape, ImageShape(c.input(0), rank));
  shape[1] = channels;
  for (int axis = 0; axis < rank; ++axis) {
    Dim& size = shape[axis + 2];
    ASSIGN_OR_RETURN(const Dim uncropped, UncroppedSize(c.node(), *window, axis, size));
    if (!wanted.empty()) {
      size = wanted[wanted.size() - rank + axis];
    } else if (window->auto_pad != Window::AutoPad::kNone) {
      size = Min(size * window->strides[axis], uncropped);
    } else {
      size = uncropped - window->pads[axis] - window->pads[rank + axis];
    }
    if (ProvablyLess(size, 0)) return Invalid("the output would have the size ", size);
  }
  return c.SetOutput(0, dtype, std::move(shape));
}

// The window of the convolution that would turn the output back into the input's shape.
absl::StatusOr<Window> TransposedWindow(KernelContext& c) {
  ASSIGN_OR_RETURN(Window window, WindowOf(c.node(), c.input(1).dims()));
  if (window.auto_pad == Window::AutoPad::kNone && c.node().GetInts("output_shape").empty()) {
    return window;
  }
  for (int axis = 0; axis < window.rank(); ++axis) {
    ASSIGN_OR_RETURN(const Dim size,
                     UncroppedSize(c.node(), window, axis, c.input(0).dim(axis + 2)));
    if (!size.is_constant()) return Invalid("the output is too large");
    const int64_t total = std::max<int64_t>(size.value() - c.output(0).dim(axis + 2), 0);
    window.pads[axis] = (total + (window.auto_pad != Window::AutoPad::kSameUpper)) / 2;
  }
  return window;
}

// The adjoint of unfolding: adds a row of `columns` for each tap into one channel of the output.
template <typename T>
void Fold(const WindowGrid& grid, const T* columns, T bias, T* output) {
  std::vector<T> unfolded(grid.unfolded_size, bias);
  const auto add = SimdRows<T>().add;
  for (const int64_t tap : grid.taps) {
    for (const Run& run : grid.output_runs) {
      T* sums = unfolded.data() + tap + run.spaced;
      add(sums, 1, columns + run.dense, 1, sums, run.size);
    }
    columns += grid.output_size;
  }
  std::fill_n(output, grid.input_size, bias);
  for (const Run& run : grid.input_runs) {
    for (int64_t i = 0; i < run.size; ++i) {
      output[run.spaced + i * grid.input_step] = unfolded[run.dense + i];
    }
  }
}

template <typename T>
absl::Status RunConvTranspose(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(const Window window, TransposedWindow(c));
  ASSIGN_OR_RETURN(const WindowGrid grid, WindowGrid::Make(window, y.dims(), x.dims()));
  const int64_t groups = window.groups;
  const int64_t channels = x.dim(1) / groups;
  const int64_t filters = y.dim(1) / groups;
  const int64_t taps = std::ssize(grid.taps);
  const int64_t rows = filters * taps;
  const int64_t size = grid.output_size;
  RETURN_IF_ERROR(CheckedElementCount(Ints{filters, taps, size}).status());
  const T* bias = OptionalInput<T>(c, 2);
  ForEachProduct(y.dim(0) * groups, 1.0 * rows * channels * size, [&](int64_t task) {
    const int64_t group = task % groups;
    const MatrixView<T> weights = {c.input(1).data<T>() + group * channels * rows, rows};
    const MatrixView<T> input = {x.data<T>() + task * channels * size, size};
    const auto columns = Scratch<T>(rows * size);
    Gemm(MatrixProduct<T>{rows, size, channels, weights.Transposed(), input, columns.get()});
    ForEachInParallel(filters, taps * size, [&](int64_t i) {
      Fold<T>(grid, columns.get() + i * taps * size, bias ? bias[group * filters + i] : 0,
              y.mutable_data<T>() + (task * filters + i) * grid.input_size);
    });
  });
  return absl::OkStatus();
}

absl::Status InferCausalConv(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  ASSIGN_OR_RETURN(const Shape x, ImageShape(c.input(0), 1));
  ASSIGN_OR_RETURN(const Shape weights, ImageShape(c.input(1), 1));
  const Shape state = {x[0], x[1], weights[2] - 1};
  RETURN_IF_ERROR(c.SetOutput(1, dtype, state));
  return c.SetOutput(0, dtype, x);
}

// A depthwise convolution over the past state followed by the input.
absl::Status RunCausalConv(KernelContext& c) {
  const Tensor& x = c.input(0);
  if (x.dtype() != DType::kFloat) return WrongDType(x.dtype());
  const int64_t channels = x.dim(1);
  const int64_t taps = c.input(1).dim(2);
  const Ints state = {x.dim(0), channels, taps - 1};
  RETURN_IF_ERROR(RequireDims(c, 1, {channels, 1, taps}));
  RETURN_IF_ERROR(RequireDims(c, 2, {channels}));
  RETURN_IF_ERROR(RequireDims(c, 3, state));
  if (taps == 0) return Invalid("the kernel is empty");
  ASSIGN_OR_RETURN(const bool activates,
                   Choice<bool>(c.node(), "activation", {"none", "silu", "swish"}));

  ASSIGN_OR_RETURN(Tensor all,
                   Tensor::Allocate(x.dtype(), {x.dim(0), channels, taps - 1 + x.dim(2)}));
  const Ints strides = all.strides();
  Fill(all);
  if (c.has_input(3)) CopyStrided(state, c.input(3), DenseLayout(state), all, {strides});
  CopyStrided(x.dims(), x, DenseLayout(x.dims()), all, {strides, taps - 1});
  if (c.has_output(1))
    CopyStrided(state, all, {strides, x.dim(2)}, c.output(1), DenseLayout(state));
  if (x.size() == 0) return absl::OkStatus();

  const Window window = {{taps}, {1}, {1}, {0, 0}, Window::AutoPad::kNone, false, channels};
  RETURN_IF_ERROR(ConvolveInto(window, all, c.input(1), c.constant(2), c.output(0)));
  float* y = c.output(0).mutable_data<float>();
  if (activates) SimdFunctions().swish(y, y, x.size(), {.alpha = 1});
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {"CausalConvWithState", "", 27, 2, 4, kNoTraits, InferCausalConv, Widened<RunCausalConv>},
    {.name = "Conv", .required = 2, .max_inputs = 3, .infer = InferConv, .run = Widened<RunConv>},
    {.name = "ConvTranspose",
     .required = 2,
     .max_inputs = 3,
     .infer = InferConvTranspose,
     .run = OnFloats<RunConvTranspose<float>, RunConvTranspose<double>>},
};

}  // namespace

absl::StatusOr<std::optional<Shape>> ConvShape(InferContext& c, int weights, int bias) {
  ASSIGN_OR_RETURN(const std::optional<Window> window, WindowOf(c, weights));
  ASSIGN_OR_RETURN(const Dim channels, OutputChannels(c, weights, bias, false));
  if (!window) return BatchAndChannels(c, weights, channels);
  return WindowedShape(*window, c.input(0), channels);
}

absl::Status ConvolveInto(const Window& window, const Tensor& x, const Tensor& weights,
                          const Tensor* bias, Tensor& y) {
  if (!IsFloat(x.dtype())) return Invalid("needs floating-point numbers");
  ASSIGN_OR_RETURN(const WindowGrid grid,
                   WindowGrid::Make(ResolvePads(window, x.dims()), x.dims(), y.dims()));
  const auto convolve = [&]<typename T>(T) {
    Convolve(grid, window.groups, x, weights.data<T>(), bias ? bias->data<T>() : nullptr, y);
  };
  x.dtype() == DType::kFloat ? convolve(float{}) : convolve(double{});
  return absl::OkStatus();
}

absl::Status ConvolveBytesInto(const Window& window, const Tensor& x, int32_t x_zero,
                               const Tensor& weights, const int32_t* weight_zeros, Tensor& y) {
  ASSIGN_OR_RETURN(const WindowGrid grid,
                   WindowGrid::Make(ResolvePads(window, x.dims()), x.dims(), y.dims()));
  const int64_t filters = y.dim(1) / window.groups, depth = weights.size() / y.dim(1);
  const std::vector<int32_t> x_zeros(grid.span, x_zero);
  const auto multiply = [&](int64_t first, MatrixView<uint8_t> windows, int32_t* results) {
    const QuantizedMatrix left = {weights.data<uint8_t>() + first * depth,
                                  weights.dtype() == DType::kInt8, weight_zeros + first};
    const QuantizedMatrix right = {windows.data, x.dtype() == DType::kInt8, x_zeros.data(),
                                   windows.row_offsets};
    Gemm(filters, grid.span, depth, left, right, results);
  };
  ForEachGroup<uint8_t, int32_t>(grid, window.groups, x, x_zero, y, multiply);
  return absl::OkStatus();
}

std::span<const OpDef> ConvOps() { return kOps; }

}  // namespace onnx_opt
