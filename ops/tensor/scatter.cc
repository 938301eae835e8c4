// Operators that write, or combine, elements at given places.
#include <algorithm>
#include <complex>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/indexing.h"
#include "onnx_opt/ops/tensor/pad_index.h"
#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/ops/tensor/working_type.h"

namespace onnx_opt {
namespace {

enum class Reduction { kNone, kAdd, kMul, kMax, kMin };

template <typename T, typename Combine>
void Update(const Slices& targets, const T* updates, T* y, Combine combine) {
  for (const int64_t length = targets.length; const int64_t offset : targets.offsets) {
    if (length == 1) {
      y[offset] = combine(y[offset], *updates);
    } else {
      for (int64_t i = 0; i < length; ++i) y[offset + i] = combine(y[offset + i], updates[i]);
    }
    updates += length;
  }
}

template <typename T>
absl::Status Reduce(Reduction reduction, const Slices& targets, const Tensor& updates, Tensor& y) {
  const auto update = [&](auto combine) {
    Update<T>(targets, updates.data<T>(), y.mutable_data<T>(), combine);
    return absl::OkStatus();
  };
  if (reduction == Reduction::kAdd) return update(std::plus<Wrapping<T>>());
  if (reduction == Reduction::kMul) return update(std::multiplies<Wrapping<T>>());
  if constexpr (std::is_arithmetic_v<T>) {
    const bool wants_max = reduction == Reduction::kMax;
    return update([=](T a, T b) { return std::isnan(b) || (wants_max ? b > a : b < a) ? b : a; });
  }
  return WrongDType(y.dtype());
}

// y = data, then y[targets] = reduction(y[targets], updates).
absl::Status ReduceInto(Reduction reduction, const Tensor& data, const Slices& targets,
                        const Tensor& updates, Tensor& y) {
  const DType dtype = y.dtype();
  if (dtype == DType::kString) return WrongDType(dtype);
  const DType working = dtype == DType::kBool ? DType::kInt64 : Widen(dtype);
  ASSIGN_OR_RETURN(const Tensor wide, Convert(updates, working));
  return ComputeAs(working, y, [&](Tensor& result) {
    RETURN_IF_ERROR(ConvertInto(data, result));
    const auto reduce = working == DType::kFloat       ? Reduce<float>
                        : working == DType::kDouble    ? Reduce<double>
                        : working == DType::kInt64     ? Reduce<int64_t>
                        : working == DType::kUint64    ? Reduce<uint64_t>
                        : working == DType::kComplex64 ? Reduce<std::complex<float>>
                                                       : Reduce<std::complex<double>>;
    return reduce(reduction, targets, wide, result);
  });
}

template <auto kShapeOf>
absl::Status InferScatter(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, {0, 2}));
  ASSIGN_OR_RETURN(const std::optional<Shape> expected, kShapeOf(c));
  if (const Type& updates = c.input(2); expected && updates.shape) {
    RETURN_IF_ERROR(RequireRank(c, 2, expected->size()));
    for (int axis = 0; axis < updates.rank(); ++axis) {
      RETURN_IF_ERROR(
          c.Unify((*expected)[axis], updates.dim(axis), "sizes of indices and updates").status());
    }
  }
  return c.SetOutput(0, dtype, c.input(0).shape);
}

template <auto kSlicesOf>
absl::Status RunScatter(KernelContext& c) {
  ASSIGN_OR_RETURN(const auto reduction,
                   Choice<Reduction>(c.node(), "reduction", {"none", "add", "mul", "max", "min"}));
  const Tensor &data = c.input(0), &updates = c.input(2);
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(const Slices slices, kSlicesOf(c.node(), data, c.input(1)));
  if (reduction != Reduction::kNone) return ReduceInto(reduction, data, slices, updates, y);
  CopyAll(data, y);
  ScatterSlices(updates, slices, y);
  return absl::OkStatus();
}

absl::Status InferTensorScatter(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, {0, 1}));
  RETURN_IF_ERROR(RequireIntegers(c, {2}));
  RETURN_IF_ERROR(RequireRank(c, 2, 1));
  const Type &cache = c.input(0), &update = c.input(1);
  if (!cache.shape) return c.SetOutput(0, dtype, std::nullopt);
  RETURN_IF_ERROR(RequireRank(c, 1, cache.rank()));
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), -2, cache.rank()));
  if (axis == 0) return Invalid("the sequence axis is the batch's");
  for (int i = 0; i < update.rank(); ++i) {
    if (i == axis ? ProvablyLess(cache.dim(i), update.dim(i))
                  : !c.Unify(cache.dim(i), update.dim(i), "sizes").ok()) {
      return Invalid("the update ", update, " does not fit the cache ", cache);
    }
  }
  if (c.has_input(2) && c.input(2).shape) {
    RETURN_IF_ERROR(c.Unify(cache.dim(0), c.input(2).dim(0), "batch sizes").status());
  }
  return c.SetOutput(0, dtype, cache.shape);
}

absl::Status RunTensorScatter(KernelContext& c) {
  const Tensor &cache = c.input(0), &update = c.input(1);
  ASSIGN_OR_RETURN(const bool circular, Choice<bool>(c.node(), "mode", {"linear", "circular"}));
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), -2, cache.rank()));
  Tensor& y = c.output(0);
  CopyAll(cache, y);
  if (update.size() == 0) return absl::OkStatus();
  const Ints starts = c.ints(2).value_or(Ints(cache.dim(0)));
  const auto [outer, length, inner] = AroundAxis(update.dims(), axis);
  const int64_t capacity = cache.dim(axis);
  for (int64_t i = 0; i < outer; ++i) {
    int64_t start = starts[i / (outer / cache.dim(0))];
    if (circular) {
      start = PeriodicIndex<int64_t>(start, capacity);
    } else if (start < 0 || start > capacity - length) {
      return Invalid(length, " steps from ", start, " do not fit a cache of ", capacity);
    }
    const int64_t head = std::min(length, capacity - start);
    CopyRun(update, i * length * inner, y, (i * capacity + start) * inner, head * inner);
    CopyRun(update, (i * length + head) * inner, y, i * capacity * inner, (length - head) * inner);
  }
  return absl::OkStatus();
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "Scatter", .since = 9, .required = 3,
     .infer = InferScatter<ElementSlicesShape>, .run = RunScatter<ElementSlices>},
    {.name = "ScatterElements", .since = 11, .required = 3,
     .infer = InferScatter<ElementSlicesShape>, .run = RunScatter<ElementSlices>},
    {.name = "ScatterND", .since = 11, .required = 3,
     .infer = InferScatter<TupleSlicesShape>, .run = RunScatter<TupleSlices>},
    {.name = "TensorScatter", .since = 24, .required = 2, .max_inputs = 3, .traits = kMovesData,
     .infer = InferTensorScatter, .run = RunTensorScatter},
};
// clang-format on

}  // namespace

std::span<const OpDef> ScatterOps() { return kOps; }

}  // namespace onnx_opt
