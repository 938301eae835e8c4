// Operators that give the same elements other dims. They need no kernels.
#include <algorithm>
#include <utility>

#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// The size that a target's entry other than the constant -1 stands for.
absl::StatusOr<Dim> ResolveEntry(InferContext& c, const Dim& entry, int axis) {
  if (ProvablyLess(0, entry)) return entry;
  if (ProvablyLess(entry, -1)) return Invalid("the target has the size ", entry);
  const bool is_size = ProvablyLessEqual(0, entry);
  if (c.node().GetInt("allowzero", 0) != 0) return is_size ? entry : Dim();

  // An entry that is 0 at run time copies the input's dim.
  const Type& x = c.input(0);
  if (!x.shape) return Dim();
  if (axis < x.rank()) {
    if (entry == 0) return x.dim(axis);
    return entry == x.dim(axis) || (is_size && IsZeroWhenever(x.dim(axis), entry)) ? entry : Dim();
  }
  if (entry == 0) return Invalid("the target copies axis ", axis, " of ", x);
  if (!is_size) return Dim();
  c.AssumePositive(entry);
  return entry;
}

Dim ProductWithout(Shape shape, int axis) {
  shape[axis] = 1;
  return Product(shape);
}

absl::Status InferReshape(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  const Type& x = c.input(0);
  const std::optional<Shape> target = DimsFrom(c, "shape", 1);
  if (!target) return c.SetOutput(0, x.dtype, std::nullopt);
  const auto mismatch = [&] { return Invalid("cannot reshape ", x, " to ", ToString(*target)); };

  Shape shape(target->size());
  int inferred = -1;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if ((*target)[axis] != -1) {
      ASSIGN_OR_RETURN(shape[axis], ResolveEntry(c, (*target)[axis], axis));
    } else if (std::exchange(inferred, axis) >= 0) {
      return mismatch();
    }
  }

  const Dim count = x.shape ? Product(*x.shape) : Dim();
  if (inferred >= 0) {
    const Dim others = ProductWithout(shape, inferred);
    if (others == 0) return mismatch();
    // With allowzero, some runtimes resolve a -1 beside a 0 all the same.
    for (const Dim& dim : shape) {
      if (dim.is_known() && c.node().GetInt("allowzero", 0) == 0) c.AssumePositive(dim);
    }
    shape[inferred] = FloorDiv(count, others);
    if (ProvablyDifferent(shape[inferred] * others, count)) return mismatch();
  } else if (const auto open = std::ranges::find(shape, false, &Dim::is_known);
             open != shape.end()) {
    // Whatever a lone open entry is, the element count decides its size.
    const Dim others = ProductWithout(shape, open - shape.begin());
    if (ProvablyLess(0, others)) *open = FloorDiv(count, others);
  } else if (!c.Unify(count, Product(shape), "element counts").ok()) {
    return mismatch();
  }
  if (const std::optional<Ints> dims = ToInts(shape)) {
    RETURN_IF_ERROR(CheckedElementCount(*dims).status());
  }
  return c.SetOutput(0, x.dtype, std::move(shape));
}

absl::Status InferFlatten(InferContext& c) {
  const Type& x = c.input(0);
  int64_t axis = c.node().GetInt("axis", 1);
  if (!x.shape) return c.SetOutput(0, x.dtype, Shape{axis == 0 ? 1 : Dim(), Dim()});
  if (axis != x.rank()) {
    ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, x.rank()));
  }
  const std::span<const Dim> dims = *x.shape;
  return c.SetOutput(0, x.dtype, Shape{Product(dims.first(axis)), Product(dims.subspan(axis))});
}

// Nullopt unless it is known for every dim whether it is 1.
std::optional<Shape> WithoutOnes(const Shape& shape) {
  Shape kept;
  for (const Dim& dim : shape) {
    if (dim == 1) continue;
    if (!ProvablyDifferent(dim, 1)) return std::nullopt;
    kept.push_back(dim);
  }
  return kept;
}

absl::Status InferSqueeze(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  const Type& x = c.input(0);
  const std::optional<Shape> given = DimsFrom(c, "axes", 1);
  if (!x.shape || !given) return c.SetOutput(0, x.dtype, std::nullopt);
  if (given->empty()) return c.SetOutput(0, x.dtype, WithoutOnes(*x.shape));
  const std::optional<Ints> known = ToInts(*given);
  if (!known) return c.SetOutput(0, x.dtype, UnknownDims(x.rank() - std::ssize(*given)));
  ASSIGN_OR_RETURN(const Ints axes, NormalizeAxes(*known, x.rank()));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      shape.push_back(x.dim(axis));
    } else if (!c.Unify(x.dim(axis), 1, "sizes").ok()) {
      return Invalid("cannot squeeze axis ", axis, " of ", x);
    }
  }
  return c.SetOutput(0, x.dtype, std::move(shape));
}

absl::Status InferUnsqueeze(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  const Type& x = c.input(0);
  const std::optional<Shape> given = DimsFrom(c, "axes", 1);
  if (!x.shape || !given) return c.SetOutput(0, x.dtype, std::nullopt);
  const int rank = x.rank() + static_cast<int>(given->size());
  const std::optional<Ints> known = ToInts(*given);
  if (!known) return c.SetOutput(0, x.dtype, UnknownDims(rank));
  ASSIGN_OR_RETURN(Ints axes, NormalizeAxes(*known, rank));
  std::ranges::sort(axes);
  Shape shape = *x.shape;
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return c.SetOutput(0, x.dtype, std::move(shape));
}

constexpr OpTraits kTraits = kMovesData | kReshapes;

constexpr OpDef kOps[] = {
    {.name = "Flatten", .traits = kTraits, .infer = InferFlatten},
    {.name = "Reshape", .traits = kTraits, .infer = InferReshape},
    {.name = "Reshape", .since = 5, .required = 2, .traits = kTraits, .infer = InferReshape},
    {.name = "Squeeze", .traits = kTraits, .infer = InferSqueeze},
    {.name = "Squeeze", .since = 13, .max_inputs = 2, .traits = kTraits, .infer = InferSqueeze},
    {.name = "Unsqueeze", .traits = kTraits, .infer = InferUnsqueeze},
    {.name = "Unsqueeze", .since = 13, .required = 2, .traits = kTraits, .infer = InferUnsqueeze},
};

}  // namespace

std::span<const OpDef> ReshapeOps() { return kOps; }

}  // namespace onnx_opt
