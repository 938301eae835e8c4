// Operators that rearrange, repeat, join and divide tensors.
#include "onnx_opt/ops/tensor/layout.h"

#include <numeric>

#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

absl::Status InferTranspose(InferContext& c) {
  const Type& x = c.input(0);
  if (!x.shape) {
    const size_t rank = ListOf<int64_t>(c.node(), "perm").size();
    return c.SetOutput(0, x.dtype, rank > 0 ? UnknownDims(rank) : std::nullopt);
  }
  ASSIGN_OR_RETURN(const Ints permutation, PermutationOf(c.node(), x.rank()));
  return c.SetOutput(0, x.dtype, Permute(*x.shape, permutation));
}

absl::Status RunTranspose(KernelContext& c) {
  ASSIGN_OR_RETURN(const Ints permutation, PermutationOf(c.node(), c.input(0).rank()));
  TransposeInto(c.input(0), permutation, c.output(0));
  return absl::OkStatus();
}

absl::Status InferExpand(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  const Type& x = c.input(0);
  const std::optional<Shape> target = c.contents(1);
  if (!x.shape || !target) return c.SetOutput(0, x.dtype, std::nullopt);
  RETURN_IF_ERROR(RequireSizes(*target));
  ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(*x.shape, *target));
  return c.SetOutput(0, x.dtype, std::move(shape));
}

absl::Status RunExpand(KernelContext& c) {
  BroadcastInto(c.input(0), c.output(0));
  return absl::OkStatus();
}

absl::Status InferTile(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  const Type& x = c.input(0);
  std::optional<Shape> shape = c.contents(1);
  if (!shape) return c.SetOutput(0, x.dtype, UnknownDims(x.rank()));
  RETURN_IF_ERROR(RequireSizes(*shape));
  if (x.shape && x.shape->size() != shape->size()) {
    return Invalid("repeats ", ToString(*shape), " do not match ", x);
  }
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    const Dim size = x.shape ? x.dim(axis) : Dim(), repeats = (*shape)[axis];
    (*shape)[axis] = size * repeats;
    if (size.is_constant() && repeats.is_constant() && !(*shape)[axis].is_known()) {
      return Invalid("the result is too large");
    }
  }
  return c.SetOutput(0, x.dtype, std::move(shape));
}

absl::Status RunTile(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  if (y.size() == 0) return absl::OkStatus();
  // Each axis of the output is [repeat, size].
  const Ints x_strides = x.strides();
  Ints dims, strides;
  for (int axis = 0; axis < x.rank(); ++axis) {
    dims.insert(dims.end(), {y.dim(axis) / x.dim(axis), x.dim(axis)});
    strides.insert(strides.end(), {0, x_strides[axis]});
  }
  CopyStrided(dims, x, {std::move(strides)}, y, DenseLayout(dims));
  return absl::OkStatus();
}

absl::Status InferConcat(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  int rank = -1;
  for (int i = 0; i < c.num_inputs() && rank < 0; ++i) rank = c.input(i).rank();
  if (rank < 0) return c.SetOutput(0, dtype, std::nullopt);
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 1, rank));
  Shape shape(rank);
  shape[axis] = 0;
  for (int i = 0; i < c.num_inputs(); ++i) {
    RETURN_IF_ERROR(RequireRank(c, i, rank));
    const Type& part = c.input(i);
    shape[axis] += part.shape ? part.dim(axis) : Dim();
    for (int other = 0; other < part.rank(); ++other) {
      if (other == axis) continue;
      ASSIGN_OR_RETURN(shape[other],
                       c.Unify(shape[other], part.dim(other), "sizes beside the joined axis"));
    }
  }
  return c.SetOutput(0, dtype, std::move(shape));
}

absl::Status RunConcat(KernelContext& c) {
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 1, y.rank()));
  const AroundAxis around(y.dims(), axis);
  Layout target{{around.size * around.inner, 1}};
  for (int i = 0; i < c.num_inputs(); ++i) {
    const int64_t run = c.input(i).dim(axis) * around.inner;
    if (around.outer == 1 && run <= kCopyGrain) {
      CopyRun(c.input(i), 0, y, target.offset, run);
    } else {
      CopyStrided(Ints{around.outer, run}, c.input(i), {{run, 1}}, y, target);
    }
    target.offset += run;
  }
  return absl::OkStatus();
}

// The size of each of a Split's outputs along its axis.
absl::StatusOr<Shape> SplitSizes(InferContext& c, const Dim& total) {
  const int count = c.num_outputs();
  if (count == 0) return Invalid("has no outputs");
  std::optional<Shape> sizes = DimsFrom(c, "split", 1);
  if (!sizes) return Shape(count);
  if (sizes->empty()) {
    if (c.node().GetInt("num_outputs", count) != count) {
      return Invalid("num_outputs is not the number of outputs");
    }
    const bool may_be_uneven = c.opset() >= 18;
    const Dim part = may_be_uneven ? CeilDiv(total, count) : FloorDiv(total, count);
    const Dim last = total - part * (count - 1);
    if (may_be_uneven ? ProvablyLess(last, 0) : ProvablyDifferent(last, part)) {
      return Invalid("cannot split ", total, " elements into ", count, " parts");
    }
    sizes->assign(count, part);
    if (may_be_uneven) sizes->back() = last;
    return *std::move(sizes);
  }
  if (std::ssize(*sizes) != count) {
    return Invalid("split ", ToString(*sizes), " does not match ", count, " outputs");
  }
  RETURN_IF_ERROR(RequireSizes(*sizes));
  const Dim sum = std::accumulate(sizes->begin(), sizes->end(), Dim(0));
  if (!sum.is_known() && ToInts(*sizes)) return Invalid("the sum of the parts overflows");
  RETURN_IF_ERROR(c.Unify(total, sum, "the axis and the sum of its parts").status());
  return *std::move(sizes);
}

absl::Status InferSplit(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  Type part = Type::Tensor(c.input(0).dtype, c.input(0).shape);
  int axis = 0;
  Shape sizes;
  if (part.shape) {
    ASSIGN_OR_RETURN(axis, AxisOf(c.node(), 0, part.rank()));
    ASSIGN_OR_RETURN(sizes, SplitSizes(c, part.dim(axis)));
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (part.shape) (*part.shape)[axis] = sizes[i];
    RETURN_IF_ERROR(c.SetOutput(i, part));
  }
  return absl::OkStatus();
}

absl::Status RunSplit(KernelContext& c) {
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 0, x.rank()));
  // Outputs that are left out have no dims to ask.
  const Ints sizes = c.IntsFrom("split", 1).value();
  const int64_t even_size = (x.dim(axis) + c.num_outputs() - 1) / c.num_outputs();
  Layout source{x.strides()};
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (c.has_output(i)) {
      Tensor& y = c.output(i);
      CopyStrided(y.dims(), x, source, y, {y.strides()});
    }
    source.offset += (sizes.empty() ? even_size : sizes[i]) * source.strides[axis];
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> BlockSize(const Node& node) {
  const int64_t size = node.GetInt("blocksize", 0);
  if (size < 1 || size > INT32_MAX) return Invalid("blocksize is ", size);
  return size;
}

absl::StatusOr<Dim> Divide(const Dim& size, int64_t divisor) {
  if (size.is_constant() && size.value() % divisor != 0) {
    return Invalid("size ", size, " is not a multiple of ", divisor);
  }
  return FloorDiv(size, divisor);
}

absl::Status InferDepthToSpace(InferContext& c) {
  RETURN_IF_ERROR(RequireRank(c, 0, 4));
  ASSIGN_OR_RETURN(const int64_t block, BlockSize(c.node()));
  const Shape x = c.input(0).shape.value_or(Shape(4));
  ASSIGN_OR_RETURN(const Dim channels, Divide(x[1], block * block));
  return c.SetOutput(0, c.input(0).dtype, Shape{x[0], channels, x[2] * block, x[3] * block});
}

absl::Status RunDepthToSpace(KernelContext& c) {
  enum class Order { kBlockFirst, kChannelFirst };
  ASSIGN_OR_RETURN(const auto order, Choice<Order>(c.node(), "mode", {"DCR", "CRD"}));
  ASSIGN_OR_RETURN(const int64_t block, BlockSize(c.node()));
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  if (y.size() == 0) return absl::OkStatus();
  if (order == Order::kBlockFirst) {
    TransposeInto(x.Reshaped({x.dim(0), block, block, y.dim(1), x.dim(2), x.dim(3)}),
                  Ints{0, 3, 4, 1, 5, 2}, y);
  } else {
    TransposeInto(x.Reshaped({x.dim(0), y.dim(1), block, block, x.dim(2), x.dim(3)}),
                  Ints{0, 1, 4, 2, 5, 3}, y);
  }
  return absl::OkStatus();
}

absl::Status InferSpaceToDepth(InferContext& c) {
  RETURN_IF_ERROR(RequireRank(c, 0, 4));
  ASSIGN_OR_RETURN(const int64_t block, BlockSize(c.node()));
  const Shape x = c.input(0).shape.value_or(Shape(4));
  ASSIGN_OR_RETURN(const Dim height, Divide(x[2], block));
  ASSIGN_OR_RETURN(const Dim width, Divide(x[3], block));
  return c.SetOutput(0, c.input(0).dtype, Shape{x[0], x[1] * block * block, height, width});
}

absl::Status RunSpaceToDepth(KernelContext& c) {
  ASSIGN_OR_RETURN(const int64_t block, BlockSize(c.node()));
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  if (y.size() == 0) return absl::OkStatus();
  TransposeInto(x.Reshaped({x.dim(0), x.dim(1), y.dim(2), block, y.dim(3), block}),
                Ints{0, 3, 5, 1, 2, 4}, y);
  return absl::OkStatus();
}

absl::Status InferBitCast(InferContext& c) {
  const DType from = c.input(0).dtype;
  const auto to = static_cast<DType>(c.node().GetInt("to", 0));
  if (BitWidth(to) == 0 || (from != DType::kUndefined && BitWidth(from) != BitWidth(to))) {
    return Invalid("cannot reinterpret ", from, " as ", to);
  }
  return c.SetOutput(0, to, c.input(0).shape);
}

absl::Status RunBitCast(KernelContext& c) {
  const Tensor& x = c.input(0);
  const DType to = c.output_type(0).dtype;
  if (BitWidth(to) > 8) {
    ASSIGN_OR_RETURN(Tensor y, Tensor::Allocate(to, x.dims()));
    CopyAll(x, y);
    c.SetOutput(0, std::move(y));
    return absl::OkStatus();
  }
  // The raw form has no sign extension in types narrower than a byte.
  std::string raw = x.ToRaw();
  if (to == DType::kBool) {
    for (char& byte : raw) byte = byte != 0;
  }
  ASSIGN_OR_RETURN(Tensor y, Tensor::FromRaw(to, x.dims(), raw));
  c.SetOutput(0, std::move(y));
  return absl::OkStatus();
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "BitCast", .since = 26, .traits = kSetsOutputs,
     .infer = InferBitCast, .run = RunBitCast},
    {.name = "Concat", .max_inputs = OpDef::kVariadic, .traits = kMovesData,
     .infer = InferConcat, .run = RunConcat},
    {.name = "DepthToSpace", .traits = kMovesData,
     .infer = InferDepthToSpace, .run = RunDepthToSpace},
    {.name = "Expand", .since = 8, .required = 2, .traits = kMovesData,
     .infer = InferExpand, .run = RunExpand},
    {.name = "SpaceToDepth", .traits = kMovesData,
     .infer = InferSpaceToDepth, .run = RunSpaceToDepth},
    {.name = "Split", .max_inputs = 2, .traits = kMovesData, .infer = InferSplit, .run = RunSplit},
    {.name = "Tile", .since = 6, .required = 2, .traits = kMovesData,
     .infer = InferTile, .run = RunTile},
    {.name = "Transpose", .traits = kMovesData, .infer = InferTranspose, .run = RunTranspose},
};
// clang-format on

}  // namespace

absl::StatusOr<Ints> PermutationOf(const Node& node, int rank) {
  const std::span<const int64_t> given = ListOf<int64_t>(node, "perm");
  if (given.empty()) {
    Ints reversed(rank);
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return reversed;
  }
  if (std::ssize(given) != rank) {
    return Invalid("perm ", ToString(given), " does not match rank ", rank);
  }
  return NormalizeAxes(given, rank);
}

void TransposeInto(const Tensor& x, std::span<const int64_t> permutation, Tensor& y) {
  const Ints dims = Permute(x.dims(), permutation);
  CopyStrided(dims, x, {Permute(x.strides(), permutation)}, y, DenseLayout(dims));
}

void BroadcastInto(const Tensor& x, Tensor& y) {
  Ints strides = x.strides();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), y.rank() - x.rank(), 0);
  CopyStrided(y.dims(), x, {std::move(strides)}, y, {y.strides()});
}

std::span<const OpDef> LayoutOps() { return kOps; }

}  // namespace onnx_opt
