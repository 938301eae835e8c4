// Operators that pick elements by index or by condition.
#include <algorithm>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/indexing.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

absl::Status InferGather(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  const Type &data = c.input(0), &indices = c.input(1);
  if (!data.shape || !indices.shape) return c.SetOutput(0, data.dtype, std::nullopt);
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 0, data.rank()));
  if (data.dim(axis).is_known() && ProvablyLess(0, Product(*indices.shape))) {
    if (data.dim(axis) == 0) return Invalid("cannot gather from the empty axis of ", data);
    c.AssumePositive(data.dim(axis));
  }
  Shape shape = *data.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape->begin(), indices.shape->end());
  return c.SetOutput(0, data.dtype, std::move(shape));
}

absl::Status RunGather(KernelContext& c) {
  const Tensor& data = c.input(0);
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 0, data.rank()));
  ASSIGN_OR_RETURN(Ints indices, WrappedIndices(c.input(1), data.dim(axis)));
  Take(data, axis, std::move(indices), c.output(0));
  return absl::OkStatus();
}

template <auto kShapeOf>
absl::Status InferGatherSlices(InferContext& c) {
  ASSIGN_OR_RETURN(std::optional<Shape> shape, kShapeOf(c));
  return c.SetOutput(0, c.input(0).dtype, std::move(shape));
}

absl::Status RunGatherElements(KernelContext& c) {
  return GatherElements(c.node(), c.input(0), c.input(1), c.output(0));
}

absl::Status RunGatherNd(KernelContext& c) {
  ASSIGN_OR_RETURN(const Slices slices, TupleSlices(c.node(), c.input(0), c.input(1)));
  GatherSlices(c.input(0), slices, c.output(0));
  return absl::OkStatus();
}

// The flat places of the elements that are not zero, false or empty.
absl::StatusOr<Ints> NonZeroPlaces(const Tensor& x) {
  Ints places;
  const auto collect = [&]<typename T>(std::span<const T> elements) {
    for (size_t i = 0; i < elements.size(); ++i) {
      if (elements[i] != T{}) places.push_back(i);
    }
  };
  if (x.dtype() == DType::kString) {
    collect(x.elements<std::string>());
  } else if (x.dtype() == DType::kComplex64) {
    collect(x.elements<std::array<float, 2>>());
  } else if (x.dtype() == DType::kComplex128) {
    collect(x.elements<std::array<double, 2>>());
  } else {
    ASSIGN_OR_RETURN(const Tensor flags, Convert(x, DType::kBool));
    // Each place is written, and kept or not: a branch would be mispredicted.
    places.resize(flags.size() - std::ranges::count(flags.elements<uint8_t>(), 0));
    int64_t *next = places.data(), *const end = next + places.size();
    for (int64_t i = 0; next < end && i < flags.size(); next += flags.data<uint8_t>()[i++] != 0)
      *next = i;
  }
  return places;
}

absl::Status InferNonZero(InferContext& c) {
  const Type& x = c.input(0);
  // ONNX gives a scalar no coordinate and ONNX Runtime one, so nothing is promised.
  return c.SetOutput(0, DType::kInt64, Shape{x.rank() > 0 ? x.rank() : Dim(), Dim()});
}

absl::Status RunNonZero(KernelContext& c) {
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(Ints places, NonZeroPlaces(x));
  const int64_t count = std::ssize(places);
  ASSIGN_OR_RETURN(Tensor y, Tensor::Allocate(DType::kInt64, {x.rank(), count}));
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    int64_t* coordinates = y.mutable_data<int64_t>() + axis * count;
    const int64_t size = x.dim(axis);
    for (int64_t i = 0; i < count; ++i) {
      coordinates[i] = places[i] % size;
      places[i] /= size;
    }
  }
  c.SetOutput(0, std::move(y));
  return absl::OkStatus();
}

absl::Status InferCompress(InferContext& c) {
  RETURN_IF_ERROR(RequireDType(c, 1, DType::kBool));
  RETURN_IF_ERROR(RequireRank(c, 1, 1));
  const Type& x = c.input(0);
  Dim count;
  if (const std::optional<Ints> flags = c.ints(1)) {
    count = std::ssize(*flags) - std::ranges::count(*flags, 0);
  }
  if (!c.node().FindAttribute("axis")) return c.SetOutput(0, x.dtype, Shape{count});
  std::optional<Shape> shape = x.shape;
  if (shape) {
    ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 0, x.rank()));
    (*shape)[axis] = count;
  }
  return c.SetOutput(0, x.dtype, std::move(shape));
}

absl::Status RunCompress(KernelContext& c) {
  const Tensor& given = c.input(0);
  const Tensor x = c.node().FindAttribute("axis") ? given : given.Reshaped({given.size()});
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 0, x.rank()));
  ASSIGN_OR_RETURN(Ints kept, NonZeroPlaces(c.input(1)));
  if (!kept.empty() && kept.back() >= x.dim(axis)) return IndexError(kept.back(), x.dim(axis));
  Take(x, axis, std::move(kept), c.output(0));
  return absl::OkStatus();
}

absl::Status InferTrilu(InferContext& c) {
  RETURN_IF_ERROR(RequireMinRank(c, 0, 2));
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  RETURN_IF_ERROR(RequireOneElement(c, 1));
  return InferLikeInput(c);
}

absl::Status RunTrilu(KernelContext& c) {
  const Tensor& x = c.input(0);
  if (x.size() == 0) return absl::OkStatus();
  const int64_t rows = x.dim(-2), columns = x.dim(-1);
  const int64_t k = std::clamp(c.has_input(1) ? c.ints(1)->front() : 0, -rows, columns);
  const bool upper = c.node().GetInt("upper", 1) != 0;
  Tensor& y = c.output(0);
  Fill(y);
  for (int64_t row = 0; row < x.size() / columns; ++row) {
    const int64_t cut = std::clamp<int64_t>(row % rows + k + (upper ? 0 : 1), 0, columns);
    const int64_t begin = row * columns + (upper ? cut : 0);
    CopyRun(x, begin, y, begin, upper ? columns - cut : cut);
  }
  return absl::OkStatus();
}

absl::StatusOr<int> BatchAxis(const Node& node) {
  const int64_t batch = node.GetInt("batch_axis", 1), time = node.GetInt("time_axis", 0);
  if (std::min(batch, time) != 0 || std::max(batch, time) != 1) {
    return Invalid("batch_axis and time_axis must be 0 and 1, in either order");
  }
  return static_cast<int>(batch);
}

absl::Status InferReverseSequence(InferContext& c) {
  RETURN_IF_ERROR(RequireMinRank(c, 0, 2));
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  RETURN_IF_ERROR(RequireRank(c, 1, 1));
  ASSIGN_OR_RETURN(const int batch_axis, BatchAxis(c.node()));
  if (c.input(0).shape && c.input(1).shape) {
    RETURN_IF_ERROR(c.Unify(c.input(0).dim(batch_axis), c.input(1).dim(0), "batch sizes").status());
  }
  return InferLikeInput(c);
}

absl::Status RunReverseSequence(KernelContext& c) {
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(const int batch_axis, BatchAxis(c.node()));
  const Ints lengths = c.ints(1).value(), strides = x.strides();
  const int64_t steps = x.dim(1 - batch_axis), step_stride = strides[1 - batch_axis];
  for (int64_t batch = 0; batch < std::ssize(lengths); ++batch) {
    const int64_t length = lengths[batch], base = batch * strides[batch_axis];
    if (length < 0 || length > steps) {
      return Invalid("sequence length ", length, " is not in [0, ", steps, "]");
    }
    for (int64_t step = 0; step < steps && x.size() > 0; ++step) {
      const int64_t source = step < length ? length - 1 - step : step;
      CopyRun(x, base + source * step_stride, c.output(0), base + step * step_stride, strides[1]);
    }
  }
  return absl::OkStatus();
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "Compress", .since = 9, .required = 2, .traits = kMovesData,
     .infer = InferCompress, .run = RunCompress},
    {.name = "Gather", .required = 2, .traits = kMovesData, .infer = InferGather, .run = RunGather},
    {.name = "GatherElements", .since = 11, .required = 2, .traits = kMovesData,
     .infer = InferGatherSlices<ElementSlicesShape>, .run = RunGatherElements},
    {.name = "GatherND", .since = 11, .required = 2, .traits = kMovesData,
     .infer = InferGatherSlices<TupleSlicesShape>, .run = RunGatherNd},
    {.name = "NonZero", .since = 9, .traits = kSetsOutputs,
     .infer = InferNonZero, .run = RunNonZero},
    {.name = "ReverseSequence", .since = 10, .required = 2, .traits = kMovesData,
     .infer = InferReverseSequence, .run = RunReverseSequence},
    {.name = "Trilu", .since = 14, .max_inputs = 2, .infer = InferTrilu, .run = RunTrilu},
};
// clang-format on

}  // namespace

std::span<const OpDef> GatherOps() { return kOps; }

}  // namespace onnx_opt
