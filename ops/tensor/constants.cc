// Operators that make tensors from attributes, shapes and scalars.
#include "onnx_opt/ops/tensor/constants.h"

#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/ops/tensor/working_type.h"

namespace onnx_opt {
namespace {

absl::StatusOr<Tensor> Densify(const SparseTensor& sparse) {
  ASSIGN_OR_RETURN(const Tensor values, sparse.values->Load());
  ASSIGN_OR_RETURN(Tensor dense, Tensor::Allocate(values.dtype(), sparse.dims));
  Fill(dense);
  if (values.size() == 0) return dense;
  if (!sparse.indices) return Invalid("a sparse tensor has no indices");
  ASSIGN_OR_RETURN(const Tensor indices, sparse.indices->Load());
  // Each value has either one index into the flat tensor or one for each axis.
  const Ints dims = indices.rank() == 1 ? Ints{dense.size()} : dense.dims();
  const std::optional<Ints> coordinates = indices.ToInts();
  if (!coordinates || indices.size() != values.size() * std::ssize(dims)) {
    return Invalid("the indices of a sparse tensor do not match its values");
  }
  auto next = coordinates->begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t offset = 0;
    for (const int64_t size : dims) {
      const int64_t index = *next++;
      if (index < 0 || index >= size) return IndexError(index, size);
      offset = offset * size + index;
    }
    CopyRun(values, i, dense, offset, 1);
  }
  return dense;
}

absl::Status InferConstant(InferContext& c) {
  ASSIGN_OR_RETURN(const Tensor value, ConstantValue(c.node()));
  return c.SetOutput(0, value.dtype(), ToShape(value.dims()));
}

absl::Status RunConstant(KernelContext& c) {
  ASSIGN_OR_RETURN(const Tensor value, ConstantValue(c.node()));
  ASSIGN_OR_RETURN(Tensor loaded, value.Map());
  c.SetOutput(0, std::move(loaded));
  return absl::OkStatus();
}

absl::Status InferConstantOfShape(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {0}));
  const Tensor* value = c.node().Find<Tensor>("value");
  if (value && value->size() != 1) return Invalid("value must have one element");
  const std::optional<Shape> shape = c.contents(0);
  if (shape) RETURN_IF_ERROR(RequireSizes(*shape));
  return c.SetOutput(0, value ? value->dtype() : DType::kFloat, shape);
}

absl::Status RunConstantOfShape(KernelContext& c) {
  const Tensor* value = c.node().Find<Tensor>("value");
  ASSIGN_OR_RETURN(const Tensor element, value ? value->Load() : Tensor::Scalar(0.0f));
  Fill(c.output(0), &element);
  return absl::OkStatus();
}

absl::Status InferIdentity(InferContext& c) {
  const Type& x = c.input(0);
  return c.SetOutput(0, {.kind = x.kind, .dtype = x.dtype, .shape = x.shape, .element = x.element});
}

absl::Status RunIdentity(KernelContext& c) {
  c.SetOutput(0, c.datum(0));
  return absl::OkStatus();
}

absl::Status InferShape(InferContext& c) {
  if (!c.input(0).shape) return c.SetOutput(0, DType::kInt64, Shape(1));
  const auto [begin, end] = ShapeAxes(c.node(), c.input(0).rank());
  return c.SetOutput(0, DType::kInt64, Shape{Dim(end - begin)});
}

absl::Status RunShape(KernelContext& c) {
  const Ints& dims = c.input(0).dims();
  const auto [begin, end] = ShapeAxes(c.node(), c.input(0).rank());
  std::copy(dims.begin() + begin, dims.begin() + end, c.output(0).mutable_data<int64_t>());
  return absl::OkStatus();
}

absl::Status InferSize(InferContext& c) { return c.SetOutput(0, DType::kInt64, Shape{}); }

absl::Status RunSize(KernelContext& c) {
  *c.output(0).mutable_data<int64_t>() = c.input(0).size();
  return absl::OkStatus();
}

template <typename T>
struct RangeOperands {
  T start, limit, delta;
};

template <typename T>
absl::StatusOr<RangeOperands<T>> ReadRange(const OpContext& c) {
  T operands[3];
  for (int i = 0; i < 3; ++i) {
    ASSIGN_OR_RETURN(const Tensor converted, Convert(*c.constant(i), kDTypeOf<T>));
    operands[i] = *converted.data<T>();
  }
  return RangeOperands<T>{operands[0], operands[1], operands[2]};
}

template <typename T>
absl::StatusOr<Dim> FloatRangeLength(const InferContext& c) {
  if (!c.constant(0) || !c.constant(1) || !c.constant(2)) return Dim();
  ASSIGN_OR_RETURN(const RangeOperands<T> range, ReadRange<T>(c));
  if (range.delta == 0) return Invalid("delta is 0");
  const double length = std::ceil(static_cast<double>(range.limit - range.start) / range.delta);
  if (!(length <= Dim::kMaxSize)) return Invalid("the range has ", length, " elements");
  return Dim(static_cast<int64_t>(std::max(length, 0.0)));
}

absl::StatusOr<Dim> IntegerRangeLength(const InferContext& c) {
  ASSIGN_OR_RETURN(const Dim start, ScalarDim(c, 0));
  ASSIGN_OR_RETURN(const Dim limit, ScalarDim(c, 1));
  ASSIGN_OR_RETURN(const Dim delta, ScalarDim(c, 2));
  if (delta == 0) return Invalid("delta is 0");
  if (!start.is_constant() || !limit.is_constant() || !delta.is_constant()) {
    const int sign = ProvablyLess(delta, 0) ? -1 : 1;
    return Max(0, CeilDiv((limit - start) * sign, delta * sign));
  }
  // The distance between two int64 values can need 65 bits.
  const __int128 step = delta.value(), distance = __int128{limit.value()} - start.value();
  const __int128 length = (distance + step - (step > 0 ? 1 : -1)) / step;
  if (length > Dim::kMaxSize) return Invalid("the range has too many elements");
  return Dim(length > 0 ? static_cast<int64_t>(length) : 0);
}

absl::Status InferRange(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  for (int i = 0; i < 3; ++i) RETURN_IF_ERROR(RequireOneElement(c, i));
  ASSIGN_OR_RETURN(Dim length, dtype == DType::kDouble ? FloatRangeLength<double>(c)
                               : IsFloat(dtype)        ? FloatRangeLength<float>(c)
                                                       : IntegerRangeLength(c));
  return c.SetOutput(0, dtype, Shape{std::move(length)});
}

// Integers wrap around, since i * delta may overflow where the sum does not.
template <typename T>
absl::Status FillRange(KernelContext& c) {
  ASSIGN_OR_RETURN(const RangeOperands<T> range, ReadRange<T>(c));
  return ComputeAs(kDTypeOf<T>, c.output(0), [range](Tensor& values) {
    const std::span out(values.mutable_data<T>(), values.size());
    const T start = range.start, delta = range.delta;
    for (int64_t i = 0; i < std::ssize(out); ++i)
      out[i] = start + static_cast<Wrapping<T>>(i) * delta;
    return absl::OkStatus();
  });
}

absl::Status RunRange(KernelContext& c) {
  const DType dtype = c.input(0).dtype();
  if (IsInteger(dtype)) return FillRange<int64_t>(c);
  const bool is_half = dtype == DType::kFloat16 || dtype == DType::kBfloat16;
  const DType stash = is_half ? static_cast<DType>(c.node().GetInt("stash_type", 1)) : dtype;
  return stash == DType::kDouble ? FillRange<double>(c) : FillRange<float>(c);
}

absl::Status InferEyeLike(InferContext& c) {
  RETURN_IF_ERROR(RequireRank(c, 0, 2));
  const Type& x = c.input(0);
  const auto dtype = static_cast<DType>(c.node().GetInt("dtype", 0));
  return c.SetOutput(0, dtype == DType::kUndefined ? x.dtype : dtype, x.shape.value_or(Shape(2)));
}

absl::Status RunEyeLike(KernelContext& c) {
  Tensor& y = c.output(0);
  const int64_t rows = y.dim(0), columns = y.dim(1);
  const int64_t k = std::clamp(c.node().GetInt("k", 0), -rows, columns);
  const int64_t row = std::max<int64_t>(-k, 0), column = std::max<int64_t>(k, 0);
  ASSIGN_OR_RETURN(const Tensor one, Convert(Tensor::Scalar(1.0f), y.dtype()));
  Fill(y);
  CopyStrided(Ints{std::min(rows - row, columns - column)}, one, {{0}}, y,
              {{columns + 1}, row * columns + column});
  return absl::OkStatus();
}

absl::StatusOr<Dim> OneHotDepth(const InferContext& c) {
  if (IsInteger(c.input(1).dtype)) return ScalarDim(c, 1);
  RETURN_IF_ERROR(RequireOneElement(c, 1));
  if (!c.constant(1)) return Dim();
  ASSIGN_OR_RETURN(const Tensor depth, Convert(*c.constant(1), DType::kInt64));
  return Dim(*depth.data<int64_t>());
}

absl::Status InferOneHot(InferContext& c) {
  const Type& values = c.input(2);
  if (values.shape && ProvablyDifferent(Product(*values.shape), 2)) {
    return Invalid("values is ", values, ", but must have two elements");
  }
  ASSIGN_OR_RETURN(const Dim depth, OneHotDepth(c));
  std::optional<Shape> shape = c.input(0).shape;
  if (shape) {
    ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), -1, c.input(0).rank() + 1));
    shape->insert(shape->begin() + axis, depth);
    RETURN_IF_ERROR(RequireSizes(*shape));
  }
  return c.SetOutput(0, values.dtype, std::move(shape));
}

absl::Status RunOneHot(KernelContext& c) {
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(const Tensor indices, Convert(c.input(0), DType::kInt64));
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), -1, y.rank()));
  const AroundAxis around(y.dims(), axis);
  Fill(y, &c.input(2));
  for (int64_t i = 0; i < indices.size(); ++i) {
    int64_t index = indices.data<int64_t>()[i];
    if (!WrapIndex(index, around.size)) continue;
    const int64_t target = (i / around.inner * around.size + index) * around.inner;
    CopyRun(c.input(2), 1, y, target + i % around.inner, 1);
  }
  return absl::OkStatus();
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "Constant", .required = 0, .traits = kSetsOutputs,
     .infer = InferConstant, .run = RunConstant},
    {.name = "ConstantOfShape", .since = 9,
     .infer = InferConstantOfShape, .run = RunConstantOfShape},
    {.name = "EyeLike", .since = 9, .infer = InferEyeLike, .run = RunEyeLike},
    {.name = "Identity", .traits = kMovesData | kNonTensorInputs | kSetsOutputs,
     .infer = InferIdentity, .run = RunIdentity},
    {.name = "OneHot", .since = 9, .required = 3, .infer = InferOneHot, .run = RunOneHot},
    {.name = "Range", .since = 11, .required = 3, .infer = InferRange, .run = RunRange},
    {.name = "Shape", .infer = InferShape, .run = RunShape},
    {.name = "Size", .infer = InferSize, .run = RunSize},
};
// clang-format on

}  // namespace

absl::StatusOr<Tensor> ConstantValue(const Node& node) {
  if (const auto* value = node.Find<Tensor>("value")) return *value;
  if (const auto* value = node.Find<SparseTensor>("sparse_value")) return Densified(*value);
  if (const auto* value = node.Find<float>("value_float")) return Tensor::Scalar(*value);
  if (const auto* value = node.Find<int64_t>("value_int")) return Tensor::Scalar(*value);
  if (const auto* value = node.Find<std::string>("value_string")) return Tensor::Scalar(*value);
  if (const auto* list = node.Find<Ints>("value_ints")) return Tensor::Vector(*list);
  if (const auto* list = node.Find<std::vector<float>>("value_floats")) {
    return Tensor::Vector(*list);
  }
  if (const auto* list = node.Find<std::vector<std::string>>("value_strings")) {
    return Tensor::Vector(*list);
  }
  return Invalid("has no value");
}

absl::StatusOr<Tensor> Densified(const SparseTensor& sparse) {
  if (!sparse.values) return Invalid("a sparse tensor has no values");
  RETURN_IF_ERROR(CheckedElementCount(sparse.dims).status());
  return Tensor::Deferred(sparse.values->dtype(), sparse.dims,
                          [sparse] { return Densify(sparse); });
}

std::pair<int, int> ShapeAxes(const Node& node, int rank) {
  const auto clamped = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int begin = clamped(node.GetInt("start", 0));
  return {begin, std::max(begin, clamped(node.GetInt("end", rank)))};
}

std::span<const OpDef> ConstantOps() { return kOps; }

}  // namespace onnx_opt
