// Operators that write, or add up, elements at computed places.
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

// The same slices in each of `planes` equal parts of `y`, which take their updates in turn.
struct Targets {
  const Slices& slices;
  int64_t planes = 1;
};

template <typename T, typename Combine>
void Update(Targets targets, const T* updates, std::span<T> y, Combine combine) {
  const int64_t length = targets.slices.length;
  for (int64_t plane = 0; plane < targets.planes; ++plane) {
    T* to = y.data() + y.size() / targets.planes * plane;
    for (const int64_t offset : targets.slices.offsets) {
      if (offset != kOutside && length == 1) {
        to[offset] = combine(to[offset], *updates);
      } else if (offset != kOutside) {
        for (int64_t i = 0; i < length; ++i) to[offset + i] = combine(to[offset + i], updates[i]);
      }
      updates += length;
    }
  }
}

template <typename T>
absl::Status Reduce(Reduction reduction, Targets targets, const Tensor& updates, Tensor& y) {
  const auto update = [&](auto combine) {
    Update<T>(targets, updates.data<T>(), {y.mutable_data<T>(), size_t(y.size())}, combine);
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

// y = data, then y[targets] = reduction(y[targets], updates). `data` may be `y`.
absl::Status ReduceInto(Reduction reduction, const Tensor& data, Targets targets,
                        const Tensor& updates, Tensor& y) {
  const DType dtype = y.dtype();
  if (dtype == DType::kString) return WrongDType(dtype);
  const DType working = dtype == DType::kBool ? DType::kInt64 : Widen(dtype);
  ASSIGN_OR_RETURN(const Tensor wide, Convert(updates, working));
  return ComputeAs(working, y, [&](Tensor& result) {
    if (&data != &result) RETURN_IF_ERROR(ConvertInto(data, result));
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
  if (reduction != Reduction::kNone) return ReduceInto(reduction, data, {slices}, updates, y);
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

// One spatial axis of a Col2Im.
struct BlockAxis {
  Dim size, block;
  int64_t stride, dilation, pad_begin, pad_end;

  Dim Positions() const {
    return FloorDiv(size + pad_begin + pad_end - (block - 1) * dilation - 1, stride) + 1;
  }
};

absl::StatusOr<std::vector<BlockAxis>> BlockAxes(const Node& node, const Shape& image,
                                                 const Shape& block) {
  const size_t rank = image.size();
  const Ints strides = node.GetInts("strides", Ints(rank, 1));
  const Ints dilations = node.GetInts("dilations", Ints(rank, 1));
  const Ints pads = node.GetInts("pads", Ints(2 * rank));
  if (block.size() != rank || strides.size() != rank || dilations.size() != rank ||
      pads.size() != 2 * rank) {
    return Invalid("block_shape, strides, dilations and pads do not match ", rank, " axes");
  }
  RETURN_IF_ERROR(RequireSizes(image));
  std::vector<BlockAxis> axes;
  for (size_t i = 0; i < rank; ++i) {
    axes.push_back({image[i], block[i], strides[i], dilations[i], pads[i], pads[rank + i]});
    if (ProvablyLess(block[i], 1) || strides[i] < 1 || dilations[i] < 1 || pads[i] < 0 ||
        pads[rank + i] < 0 || ProvablyLess(axes.back().Positions(), 1)) {
      return Invalid("no block fits along spatial axis ", i);
    }
  }
  return axes;
}

absl::Status InferCol2Im(InferContext& c) {
  RETURN_IF_ERROR(RequireRank(c, 0, 3));
  RETURN_IF_ERROR(RequireIntegers(c, {1, 2}));
  const std::optional<Shape> image = c.contents(1);
  if (!image) return c.SetOutput(0, c.input(0).dtype, std::nullopt);
  const Shape block = c.contents(2).value_or(Shape(image->size()));
  ASSIGN_OR_RETURN(const std::vector<BlockAxis> axes, BlockAxes(c.node(), *image, block));
  const Shape x = c.input(0).shape.value_or(Shape(3));
  Dim positions = 1;
  for (const BlockAxis& axis : axes) positions *= axis.Positions();
  const Dim channels = FloorDiv(x[1], Product(block));
  const bool overflows =
      ToInts(*image) && ToInts(block) && !(positions * Product(block)).is_known();
  if (overflows || ProvablyDifferent(positions, x[2]) ||
      ProvablyDifferent(channels * Product(block), x[1])) {
    return Invalid(c.input(0), " is not ", positions, " blocks of ", ToString(block));
  }
  Shape shape{x[0], channels};
  shape.insert(shape.end(), image->begin(), image->end());
  return c.SetOutput(0, c.input(0).dtype, std::move(shape));
}

absl::Status RunCol2Im(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  Fill(y);
  if (x.size() == 0 || y.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<BlockAxis> axes,
                   BlockAxes(c.node(), ToShape(*c.ints(1)), ToShape(*c.ints(2))));
  // A plane of the input is [block axes..., position axes...]. Each axis in turn refines a table
  // that has a row for each tap so far, and a column for each position.
  Slices slices{{0}};
  int64_t columns = 1;
  for (const BlockAxis& axis : axes) {
    const int64_t size = axis.size.value(), positions = axis.Positions().value();
    const Ints coarse = std::exchange(slices.offsets, {});
    for (auto row = coarse.begin(); row != coarse.end(); row += columns) {
      for (int64_t tap = 0; tap < axis.block.value(); ++tap) {
        for (const int64_t outer : std::span(row, columns)) {
          for (int64_t i = 0; i < positions; ++i) {
            const int64_t index = i * axis.stride + tap * axis.dilation - axis.pad_begin;
            const bool is_outside = outer == kOutside || index < 0 || index >= size;
            slices.offsets.push_back(is_outside ? kOutside : outer * size + index);
          }
        }
      }
    }
    columns *= positions;
  }
  return ReduceInto(Reduction::kAdd, y, {slices, y.dim(0) * y.dim(1)}, x, y);
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "Col2Im", .since = 18, .required = 3, .infer = InferCol2Im, .run = RunCol2Im},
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
