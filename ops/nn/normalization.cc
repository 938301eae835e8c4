// Normalizations. Their statistics are taken in double, whatever stash_type says.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx_opt/ops/math/binary.h"
#include "onnx_opt/ops/math/broadcast.h"
#include "onnx_opt/ops/math/cast.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/lanes.h"
#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/nn/families.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

struct Moments {
  double mean = 0;
  double variance = 0;
};

// Without `centers`, they are taken around 0.
template <typename T>
Moments MomentsOf(const T* x, int64_t size, bool centers = true) {
  const double mean = centers ? SimdRows<T>().sum(x, size) / size : 0;
  return {mean, SimdRows<T>().sum_squared_distances(x, size, mean) / size};
}

float EpsilonOf(const Node& node) { return node.GetFloat("epsilon", 1e-5f); }

// Fails unless the present inputs after the first hold `size` numbers each.
absl::Status CheckParameters(const KernelContext& c, int64_t size) {
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (!c.has_input(i)) continue;
    if (c.input(i).dtype() != c.input(0).dtype()) return WrongDType(c.input(i).dtype());
    if (c.input(i).size() != size) return Invalid("input ", i, " must have ", size, " elements");
  }
  return absl::OkStatus();
}

absl::Status InferPerChannel(InferContext& c) {
  RETURN_IF_ERROR(RequireMinRank(c, 0, 2));
  return InferLikeInput(c);
}

bool IsTraining(const OpContext& c) {
  if (c.opset() >= 14) return c.node().GetInt("training_mode", 0) != 0;
  return c.num_outputs() > 1 && std::ranges::any_of(c.node().outputs().subspan(1), std::identity());
}

absl::Status InferBatchNormalization(InferContext& c) {
  RETURN_IF_ERROR(RequireMinRank(c, 0, 1));
  for (int i = 1; i < std::min(c.num_outputs(), 5); ++i) {
    if (c.has_output(i) && !IsTraining(c)) return Invalid("output ", i, " needs training_mode");
    RETURN_IF_ERROR(c.SetOutput(i, c.input(3).dtype, c.input(3).shape));
  }
  return InferLikeInput(c);
}

// The moments of a channel of `x`, [batch, channels, size].
template <typename T>
Moments BatchMoments(const Tensor& x, int64_t channel) {
  std::vector<T> values;
  for (int64_t image = 0; image < x.dim(0); ++image) {
    const T* plane = x.data<T>() + (image * x.dim(1) + channel) * x.dim(2);
    values.insert(values.end(), plane, plane + x.dim(2));
  }
  return MomentsOf(values.data(), values.size());
}

template <typename T>
absl::Status RunBatchNormalization(KernelContext& c) {
  const std::span<const int64_t> dims = c.input(0).dims();
  // Before opset 9, each element of an image can have parameters of its own.
  const size_t inner = std::min(c.node().GetInt("spatial", 1) != 0 ? 2 : dims.size(), dims.size());
  const int64_t channels = SizeOf(dims.subspan(1, inner - 1));
  const int64_t size = SizeOf(dims.subspan(inner));
  const Tensor x = c.input(0).Reshaped({dims[0], channels, size});
  RETURN_IF_ERROR(CheckParameters(c, channels));
  const auto parameter = [&](int input) { return c.input(input).data<T>(); };

  std::vector<T> means(parameter(3), parameter(3) + channels);
  std::vector<T> variances(parameter(4), parameter(4) + channels);
  const double momentum = c.node().GetFloat("momentum", 0.9f);
  for (int64_t i = 0; IsTraining(c) && i < channels; ++i) {
    const Moments batch = BatchMoments<T>(x, i);
    const double results[] = {std::lerp(batch.mean, means[i], momentum),
                              std::lerp(batch.variance, variances[i], momentum), batch.mean,
                              batch.variance};
    for (int output = 1; const double result : results) {
      if (T* to = OptionalOutput<T>(c, output++)) to[i] = result;
    }
    means[i] = batch.mean;
    variances[i] = batch.variance;
  }

  const T epsilon = EpsilonOf(c.node());
  std::vector<T> factors(channels);
  for (int64_t i = 0; i < channels; ++i) {
    factors[i] = parameter(1)[i] / std::sqrt(variances[i] + epsilon);
  }
  const T* biases = parameter(2);
  const T* from = x.data<T>();
  T* y = c.output(0).mutable_data<T>();
  const RowKernels<T>& rows = SimdRows<T>();
  if (size == 1) {
    ParallelFor(dims[0], GrainFor(channels), [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * channels; at < end * channels; at += channels) {
        for (int64_t i = 0; i < channels; ++i) {
          y[at + i] = (from[at + i] - means[i]) * factors[i] + biases[i];
        }
      }
    });
    return absl::OkStatus();
  }
  ParallelFor(dims[0] * channels, GrainFor(size), [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t i = plane % channels;
      rows.normalize(from + plane * size, y + plane * size, size, means[i], factors[i], biases[i]);
    }
  });
  return absl::OkStatus();
}

// Gives each of `count` rows of input 0 the variance 1, and with `centers` the mean 0. Outputs 1
// and 2 get the means and the factors.
template <typename T>
void StandardizeRows(KernelContext& c, int64_t count, bool centers) {
  const int64_t size = c.input(0).size() / count;
  const float epsilon = EpsilonOf(c.node());
  const T* x = c.input(0).data<T>();
  T* y = c.output(0).mutable_data<T>();
  T* means = OptionalOutput<T>(c, 1);
  T* factors = OptionalOutput<T>(c, 2);
  ParallelFor(count, GrainFor(4 * size), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Moments moments = MomentsOf(x + i * size, size, centers);
      const double factor = 1 / std::sqrt(moments.variance + epsilon);
      SimdRows<T>().normalize(x + i * size, y + i * size, size, moments.mean, factor, 0);
      if (means) means[i] = moments.mean;
      if (factors) factors[i] = factor;
    }
  });
}

absl::Status InferLayerNormalization(InferContext& c) {
  std::optional<Shape> reduced = c.input(0).shape;
  if (reduced) {
    ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), -1, reduced->size()));
    std::fill(reduced->begin() + axis, reduced->end(), 1);
  }
  ASSIGN_OR_RETURN(DType stash, DTypeAttribute(c.node(), "stash_type"));
  if (stash == DType::kUndefined) stash = DType::kFloat;
  if (!IsFloat(stash)) return Invalid("stash_type cannot be ", stash);
  RETURN_IF_ERROR(c.SetOutput(1, stash, reduced));
  RETURN_IF_ERROR(c.SetOutput(2, stash, reduced));
  return InferLikeInput(c);
}

absl::Status InferRmsNormalization(InferContext& c) {
  if (c.has_input(1) && IsKnown(c.input(1).dtype) && !IsFloat(c.input(1).dtype)) {
    return WrongDType(c.input(1).dtype);
  }
  return c.SetOutput(0, c.input(1).dtype, c.input(0).shape);
}

template <typename T>
absl::Status RunLayerNormalization(KernelContext& c) {
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), -1, y.rank()));
  StandardizeRows<T>(c, SizeOf(std::span(y.dims()).first(axis)), c.node().Is("LayerNormalization"));
  for (const int i : {1, 2}) {
    if (!c.has_input(i)) continue;
    if (c.input(i).dtype() != y.dtype()) return WrongDType(c.input(i).dtype());
    RETURN_IF_ERROR(RequireBroadcast(c.input(i).dims(), y.dims()));
    RETURN_IF_ERROR((i == 1 ? MultiplyInto : AddInto)(y, c.input(i), y));
  }
  return absl::OkStatus();
}

// InstanceNormalization has a group for each channel.
template <typename T>
absl::Status RunGroupNormalization(KernelContext& c) {
  const Tensor& x = c.input(0);
  const bool has_groups = c.node().Is("GroupNormalization");
  const int64_t groups = has_groups ? c.node().GetInt("num_groups", 0) : x.dim(1);
  if (groups < 1 || x.dim(1) % groups != 0) {
    return Invalid(x.dim(1), " channels do not make ", groups, " groups");
  }
  const int64_t parameters = c.opset() < 21 ? groups : x.dim(1);
  RETURN_IF_ERROR(CheckParameters(c, parameters));
  StandardizeRows<T>(c, x.dim(0) * groups, true);
  Tensor y = c.output(0).Reshaped({x.dim(0), parameters, x.size() / x.dim(0) / parameters});
  RETURN_IF_ERROR(MultiplyInto(y, c.input(1).Reshaped({parameters, 1}), y));
  return AddInto(y, c.input(2).Reshaped({parameters, 1}), y);
}

template <typename T>
absl::Status RunMeanVarianceNormalization(KernelContext& c) {
  constexpr double kEpsilon = 1e-9;
  ASSIGN_OR_RETURN(Ints axes,
                   NormalizeAxes(c.node().GetInts("axes", {0, 2, 3}), c.input(0).rank()));
  std::ranges::sort(axes);
  return ForEachLane<T>(c.input(0), axes, c.output(0), [](std::span<const T> x, T* y) {
    const Moments moments = MomentsOf(x.data(), x.size());
    const double factor = 1 / (std::sqrt(moments.variance) + kEpsilon);
    SimdRows<T>().normalize(x.data(), y, x.size(), moments.mean, factor, 0);
  });
}

template <typename T>
absl::Status RunLpNormalization(KernelContext& c) {
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), -1, c.input(0).rank()));
  const int64_t p = c.node().GetInt("p", 2);
  if (p != 1 && p != 2) return Invalid("p must be 1 or 2");
  return ForEachLane<T>(c.input(0), {axis}, c.output(0), [&](std::span<const T> x, T* y) {
    const auto add_magnitude = [](double sum, T v) { return sum + std::abs(v); };
    T norm = p == 1 ? std::accumulate(x.begin(), x.end(), 0.0, add_magnitude)
                    : std::sqrt(SimdRows<T>().sum_squared_distances(x.data(), x.size(), 0));
    if (norm == 0) norm = 1;
    SimdRows<T>().divide(x.data(), 1, &norm, 0, y, x.size());
  });
}

template <typename T>
absl::Status RunLrn(KernelContext& c) {
  const int64_t size = c.node().GetInt("size", 0);
  if (size < 1) return Invalid("size must be positive");
  const T alpha = c.node().GetFloat("alpha", 1e-4f) / static_cast<double>(size);
  const T beta = c.node().GetFloat("beta", 0.75f);
  const T bias = c.node().GetFloat("bias", 1);
  return ForEachLane<T>(c.input(0), {1}, c.output(0), [&](std::span<const T> x, T* y) {
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const T* begin = x.data() + std::max<int64_t>(i - (size - 1) / 2, 0);
      const T* end = x.data() + std::min<int64_t>(i + size / 2 + 1, x.size());
      y[i] = x[i] * std::pow(bias + alpha * std::inner_product(begin, end, begin, T{0}), -beta);
    }
  });
}

constexpr Kernel kRunLayer = OnFloats<RunLayerNormalization<float>, RunLayerNormalization<double>>;
constexpr Kernel kRunGroups = OnFloats<RunGroupNormalization<float>, RunGroupNormalization<double>>;

constexpr OpDef kOps[] = {
    {.name = "BatchNormalization",
     .required = 5,
     .infer = InferBatchNormalization,
     .run = OnFloats<RunBatchNormalization<float>, RunBatchNormalization<double>>},
    {.name = "LayerNormalization",
     .since = 17,
     .required = 2,
     .max_inputs = 3,
     .infer = InferLayerNormalization,
     .run = kRunLayer},
    {.name = "RMSNormalization",
     .since = 23,
     .required = 2,
     .infer = InferRmsNormalization,
     .run = kRunLayer},
    {.name = "InstanceNormalization", .required = 3, .infer = InferPerChannel, .run = kRunGroups},
    {.name = "GroupNormalization",
     .since = 18,
     .required = 3,
     .infer = InferPerChannel,
     .run = kRunGroups},
    {.name = "MeanVarianceNormalization",
     .since = 9,
     .infer = InferLikeInput,
     .run = OnFloats<RunMeanVarianceNormalization<float>, RunMeanVarianceNormalization<double>>},
    {.name = "LpNormalization",
     .infer = InferLikeInput,
     .run = OnFloats<RunLpNormalization<float>, RunLpNormalization<double>>},
    {.name = "LRN", .infer = InferPerChannel, .run = OnFloats<RunLrn<float>, RunLrn<double>>},
};

}  // namespace

std::span<const OpDef> NormalizationOps() { return kOps; }

}  // namespace onnx_opt
